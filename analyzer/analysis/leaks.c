#include "leaks.h"

#include "thresholds.h"

#include <fnmatch.h>

uint64_t device_capacity(const struct process *process, const struct device *device)
{
    const char *bytes = process_property(process, format("device.%lu.bytes", device->index));
    return device->sample.total ? device->sample.total : bytes ? strtoull(bytes, NULL, 10) : 0;
}

bool ran_out_of_memory(const struct process *process)
{
    const struct out_of_memory *out_of_memory = &process->out_of_memory;
    if (!out_of_memory->position || !out_of_memory->reached_program)
        return false;
    /* It caught the failure, went on, and died of something else. */
    const char *exception = process->names.exception.type;
    if (exception && out_of_memory->allocations_since && !strcasestr(exception, "memory") &&
        !strcasestr(process->names.exception.message, "memory") && !process->interrupted_at)
        return false;
    /* A job that is dying may still allocate, to write a checkpoint. */
    if (process_died(process))
        return process->steps.step <= out_of_memory->request.step + STEPS_WHILE_DYING &&
               out_of_memory->allocations_since <= ALLOCATIONS_WHILE_DYING;
    return !out_of_memory->allocations_since &&
           process->kernels.eager + process->launches == out_of_memory->kernels_before;
}

static double rise_per_step(struct quarters quarters)
{
    return quarters.floors[3] > quarters.floors[1] ? (quarters.floors[3] - quarters.floors[1]) / (2 * quarters.steps)
                                                   : 0;
}

static const struct holder *sum_of(const struct process *process, const struct device *device)
{
    return device->index < process->growth.sums.count ? process->growth.sums.items[device->index] : NULL;
}

double growth_per_step(const struct process *process, const struct device *device)
{
    const struct holder *sum = sum_of(process, device);
    struct leak leak = find_leak(process, device);
    RELEASE(&leak.sites);
    return MAX(sum ? rise_per_step(growth_quarters(&process->growth, sum)) : 0, leak.bytes_per_step);
}

struct loop_span {
    uint64_t began, ended;
};

/* Steps that are estimated may be out by one or two. */
static struct loop_span loop_around(const struct process *process, uint64_t step)
{
    struct loop_span loop = {0, process->steps.step};
    FOR_EACH(end, &process->digest.loop_ends) {
        if (*end + SHORTEST_QUIET > step)
            return (struct loop_span){loop.began, MAX(*end, step)};
        loop.began = *end;
    }
    return loop;
}

/* A short loop that collects something, such as a warm-up or a last evaluation, is bounded by its own length. */
static bool is_in_main_work(const struct process *process, const struct holder *holder, struct rise rise)
{
    struct loop_span loop = loop_around(process, rise.until);
    enum phase_kind phase = frame_of(&process->symbols, holder->stack)->phase;
    uint64_t length = rise.until - rise.since;
    if (phase == PHASE_WARM_UP || (phase == PHASE_EVALUATION && loop.began))
        return 2 * length > process->steps.step;
    return 100 * MAX(length, loop.ended - MIN(loop.ended, loop.began)) >= MAIN_LOOP_PERCENT * process->steps.step;
}

/* It rose until the run ended, or its own loop did, and was still held as the program did its last work. */
static struct rise unending_rise(const struct process *process, const struct holder *holder)
{
    struct rise rise = find_rise(&holder->stairs, process->growth.steps);
    if (!rise.bytes_per_step && holder->stairs.flights.count)
        rise = find_rise(&holder->stairs, MIN(loop_around(process, LAST(&holder->stairs.flights).last_step).ended,
                                              process->growth.steps));
    bool is_held =
        holder->bytes_at_last_work >= staircase_floor(&holder->stairs, rise.until - (rise.until - rise.since) / 4);
    return rise.bytes_per_step && is_held && is_in_main_work(process, holder, rise) ? rise : (struct rise){0};
}

/* One line may grow by what another gives up, as when a ring of buffers is being replaced. The dropped part has too few
 * totals to tell. */
static bool device_grows_with(const struct process *process, const struct holder *sum, struct rise rise)
{
    const struct dropped_part *dropped = &process->dropped;
    uint64_t middle = (rise.since + rise.until) / 2;
    if (dropped->exists && rise.until > dropped->first_step)
        middle = MAX(middle, dropped->last_step);
    if (dropped->exists && middle + STEPS_TO_JUDGE_GROWTH > rise.until)
        return true;
    double kept =
        (staircase_at(&sum->stairs, rise.until) - staircase_at(&sum->stairs, middle)) / (double)(rise.until - middle);
    return 100 * MAX(kept, growth_between(&process->growth, sum, middle, rise.until)) >=
           LEAK_NET_PERCENT * rise.bytes_per_step;
}

struct numbered_site {
    uint64_t key, number;
    UT_hash_handle hh;
};

static void add_holder(struct leak *leak, struct numbered_site **by_place, const struct holder *holder,
                       struct rise rise)
{
    struct place place = place_of_stack(leak->process, holder->stack, holder->context);
    struct numbered_site *known = TABLE_ENSURE(*by_place, place_key(place));
    if (!known->number)
        EXTEND(&leak->sites, known->number = leak->sites.count + 1);
    struct leak_site *site = &leak->sites.items[known->number - 1];
    if (!site->holder || holder->bytes_at_last_work > site->holder->bytes_at_last_work) {
        site->holder = holder;
        site->rise = rise;
    }
    site->place = place;
    site->bytes_per_step += rise.bytes_per_step;
    site->bytes += holder->bytes_at_last_work;
    leak->bytes_per_step += rise.bytes_per_step;
}

static int by_speed(const void *a, const void *b)
{
    return ORDER(((const struct leak_site *)b)->bytes_per_step, ((const struct leak_site *)a)->bytes_per_step);
}

static const struct line_caches *caches_of_line(const struct process *process, uint32_t stack, uint64_t device)
{
    return TABLE_FIND(process->stream_caches.lines, mix(frame_of(&process->symbols, stack)->own_path, device));
}

/* A library takes a workspace for each stream that it meets, and PyTorch has only so many streams. */
static bool grows_with_streams(const struct process *process, const struct holder *holder)
{
    const struct line_caches *line = caches_of_line(process, holder->stack, holder->device),
                             *starter =
                                 holder->context ? caches_of_line(process, holder->context, holder->device) : NULL;
    /* The workspace of autograd's thread fits into the segment that was made for the forward pass's. */
    line = starter && (!line || starter->most_streams > line->most_streams) ? starter : line;
    uint64_t rises = 0;
    FOR_EACH(flight, &holder->stairs.flights) {
        rises += flight->rises;
    }
    return line && line->most_streams >= STREAMS_WITH_WORKSPACES && rises <= 2 * line->most_streams && holder->paths &&
           holder->paths->best.blocks < STREAMS_WITH_WORKSPACES;
}

/* PyTorch reuses the pinned buffers of its own copies once those are done. A rank that never waits can be many steps
 * ahead of its copies while a peer is late. */
static bool may_await_copies(const struct process *process, const struct holder *holder)
{
    const struct frame *stack = frame_of(&process->symbols, holder->stack);
    if (holder->device != growth_index(GROWING_PINNED, 0) || !process->collectives ||
        stack->python_frame == stack->own_frame)
        return false;
    for (const struct habit *habit = process->step_log.habits; habit; habit = habit->hh.next)
        if (habit->kind == HABIT_WAIT && habit->steps > 1)
            return false;
    return true;
}

static bool is_named_like(const struct holder *holder, const char *const *patterns)
{
    const struct tensor_name *name = holder->paths ? holder->paths->best.name : NULL;
    for (; name && *patterns; patterns++)
        if (!fnmatch(*patterns, name->path->text, FNM_CASEFOLD))
            return true;
    return false;
}

static bool looks_like_attention_cache(const struct process *process, const struct holder *holder)
{
    static const char *const patterns[] = {"*cache*",   "*past*",    "*kv*",       "[kv]",
                                           "*[._][kv]", "[kv][[_]*", "*.[kv][[]*", NULL};
    return is_named_like(holder, patterns) ||
           frame_of(&process->symbols, holder->stack)->routines & routines_that(ROLE_MAKES_TOKENS);
}

/* No tensor came and went: each was allocated once, and freed only as the job ended. */
static bool only_builds(const struct process *process)
{
    uint64_t blocks = 0;
    FOR_EACH(holder, &process->growth.all) {
        blocks += (*holder)->most_blocks;
    }
    return !process->launches && process->tensor_events <= 2 * blocks;
}

bool are_layers_of_one_model(const struct process *process, const struct holder *holder)
{
    static const char *const weights[] = {"*weight*", "*param*", "*layer*", "*expert*", "w[[]*", NULL};
    const struct tensor_name *name = holder->paths ? holder->paths->best.name : NULL;
    if (!process->steps.recurring_allocation || steps_are_marked(&process->steps) || !name)
        return false;
    return name->role == TENSOR_PARAMETER || name->role == TENSOR_BUFFER ||
           ((is_named_like(holder, weights) ||
             (name->shape.dimensions > 2 && looks_like_attention_cache(process, holder))) &&
            only_builds(process));
}

/* As layers are unfrozen, each parameter gets a gradient and its optimizer's state, but only one of each. Parameters
 * that pile up show as such. */
static bool comes_once_for_each_parameter(const struct process *process, const struct holder *holder)
{
    (void)process;
    return holder->paths && holder->paths->best.bytes_for_parameters > holder->paths->best.bytes_of_stack / 2 &&
           holder->paths->best.bytes_of_stack >= holder->bytes_at_last_work / 4;
}

/* Growth that something other than the length of the run puts an end to. */
static bool is_bounded(const struct process *process, const struct holder *holder)
{
    static bool (*const bounds[])(const struct process *, const struct holder *) = {
        grows_with_streams, may_await_copies, are_layers_of_one_model, comes_once_for_each_parameter};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (bounds[i](process, holder))
            return true;
    return false;
}

static struct rise leaking_rise(const struct process *process, const struct holder *holder)
{
    if (process->growth.steps < STEPS_TO_JUDGE_GROWTH - 1 || !holder->sum)
        return (struct rise){0};
    struct rise rise = unending_rise(process, holder);
    bool leaks = rise.bytes_per_step && device_grows_with(process, holder->sum, rise) && !is_bounded(process, holder);
    return leaks ? rise : (struct rise){0};
}

enum growth_reason reason_for_larger_blocks(const struct process *process, const struct holder *holder)
{
    if (!process->steps.optimizer && looks_like_attention_cache(process, holder))
        return GROWS_AS_ATTENTION_CACHE;
    return 2 * holder->new_largest >= TURNS_OF_A_LOOP && 2 * process->growth.longer_inputs >= holder->new_largest
               ? GROWS_WITH_INPUTS
               : GROWS_AS_LEAK;
}

static enum growth_reason reason_for(const struct process *process, const struct holder *holder, struct rise rise)
{
    bool gains_blocks =
        !holder->most_blocks || holder->step_of_most_blocks > rise.since + (rise.until - rise.since) / 4;
    return gains_blocks ? GROWS_AS_LEAK : reason_for_larger_blocks(process, holder);
}

bool holder_leaks(const struct process *process, const struct holder *holder)
{
    struct rise rise = leaking_rise(process, holder);
    return rise.bytes_per_step && reason_for(process, holder, rise) == GROWS_AS_LEAK;
}

struct leak find_leak(const struct process *process, const struct device *device)
{
    return find_leak_of(process, device, GROWING_BUFFERS);
}

struct leak find_growth(const struct process *process, const struct device *device, enum growing kind,
                        enum growth_reason reason)
{
    struct leak leak = {.process = process, .device = device, .kind = kind, .reason = reason};
    struct numbered_site *by_place = NULL;
    uint64_t index = growth_index(kind, kind == GROWING_PINNED || kind == GROWING_STREAMS ? 0 : device->index);
    FOR_EACH(holder, &process->growth.all) {
        struct rise rise = (*holder)->device == index ? leaking_rise(process, *holder) : (struct rise){0};
        if (rise.bytes_per_step && reason_for(process, *holder, rise) == reason)
            add_holder(&leak, &by_place, *holder, rise);
    }
    HASH_CLEAR(hh, by_place);
    SORT(&leak.sites, by_speed);
    return leak;
}

struct leak find_leak_of(const struct process *process, const struct device *device, enum growing kind)
{
    return find_growth(process, device, kind, GROWS_AS_LEAK);
}
