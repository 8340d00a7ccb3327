#include "step_times.h"

#include "load/second_pass.h"
#include "model/job/places.h"
#include "thresholds.h"

/* The shim samples only in a pause of this length. Unsampled, one of the second is still too long for launching. */
enum { SHORTEST_PAUSE_US = 300, LONG_PAUSE_US = 5000 };
enum { MOST_WARM_UP_STEPS = 5, MOST_SAMPLES_IN_A_PAUSE = 64 };

#define SPENT_FACTS(id, key, words, is_measured) {key, words, is_measured},
const struct way_of_spending ways_of_spending[SPENT_COUNT] = {WAYS_OF_SPENDING(SPENT_FACTS)};

/* The time of one stack, or of the pauses between two. */
struct stretch {
    uint64_t key, times;
    struct spent_at spent;
    bool is_pause, is_in_steps;
    VECTOR(uint32_t) samples;
    UT_hash_handle hh;
};

struct open_step {
    uint64_t step, microseconds, longest;
    const struct stretch *longest_stretch;
};

struct phase_reading {
    uint64_t key;
    struct phase_time time;
    struct steady_steps steady;
    struct stretch *stretches;
    number_list step_times;
    struct open_step open, slowest[SLOWEST_STEPS];
    UT_hash_handle hh;
};

struct sample {
    uint64_t time;
    uint32_t stack;
};

struct reading {
    const struct process *process;
    struct phase_reading *phases;
    uint64_t time, step, working_thread;
    size_t next_recording;
    uint32_t stack;
    enum record_tag tag;
    bool in_call_of_nccl, follows_collective;
    struct kernel_counts kernels;
    VECTOR(struct sample) samples; /* since the latest event */
};

const struct frame *stack_of_work(const struct symbols *symbols, const struct record *record)
{
    switch (record->tag) {
    case TAG_tensor_alloc:
        return site_of(symbols, record->tensor_alloc.site)->frame;
    case TAG_tensor_free:
        return site_of(symbols, record->tensor_free.site)->frame;
    case TAG_capture_end:
    case TAG_wait_end:
        return &unknown_frame;
#define WITH_STACK(name) \
    case TAG_##name: \
        return frame_of(symbols, record->name.stack);
        WITH_STACK(launch)
        WITH_STACK(eager_sample)
        WITH_STACK(host_wait)
        WITH_STACK(pageable_transfer)
        WITH_STACK(allocate)
        WITH_STACK(release)
        WITH_STACK(capture_begin)
        WITH_STACK(instantiate)
        WITH_STACK(collective)
        WITH_STACK(wait_begin)
    default:
        return NULL;
    }
}

/* The last step holds the program's clean-up too. */
struct steady_steps steady_steps_of(const struct process *process, const struct phase *phase)
{
    bool has_steps = phase->kind == PHASE_TRAINING || phase->kind == PHASE_SERVING || phase->kind == PHASE_LOOP ||
                     (phase->kind > PHASE_LOOP && (phase->times == 1 || !steps_are_marked(&process->steps)));
    uint64_t span = phase->last_step - MIN(phase->first_step, phase->last_step);
    if (!has_steps || span < 3)
        return (struct steady_steps){0};
    return (struct steady_steps){phase->first_step + 1 + MIN(span / 4, MOST_WARM_UP_STEPS - 1), phase->last_step - 1};
}

static void close_step(struct phase_reading *phase)
{
    struct open_step step = phase->open;
    phase->open = (struct open_step){0};
    if (!step.step || !phase->steady.last)
        return;
    PUSH(&phase->step_times, step.microseconds);
    for (struct open_step *slow = phase->slowest; slow < phase->slowest + SLOWEST_STEPS; slow++) {
        if (step.microseconds > slow->microseconds) {
            struct open_step faster = *slow;
            *slow = step;
            step = faster;
        }
    }
}

/* NULL for a step that is not steady. */
static struct phase_reading *phase_now(struct reading *reading, const struct process *now)
{
    const struct phase *whole =
        now->phases.current ? TABLE_FIND(reading->process->phases.all, now->phases.current->key) : NULL;
    if (!whole)
        return NULL;
    struct phase_reading *phase = TABLE_ENSURE(reading->phases, whole->key);
    if (!phase->time.phase) {
        phase->time.phase = whole;
        phase->steady = steady_steps_of(reading->process, whole);
    }
    if (phase->steady.last && (now->steps.step < phase->steady.first || now->steps.step > phase->steady.last))
        return NULL;
    if (phase->open.step != now->steps.step)
        close_step(phase);
    phase->open.step = now->steps.step;
    return phase;
}

static struct stretch *spend(struct phase_reading *phase, struct spent_at spent, uint64_t pause_key)
{
    struct stretch *stretch = TABLE_ENSURE(phase->stretches, mix(site_key(spent.site, spent.how), pause_key));
    phase->open.microseconds += spent.microseconds;
    if (spent.microseconds > phase->open.longest) {
        phase->open.longest = spent.microseconds;
        phase->open.longest_stretch = stretch;
    }
    spent.microseconds += stretch->spent.microseconds;
    stretch->spent = spent;
    stretch->is_pause = pause_key;
    stretch->is_in_steps = phase->steady.last;
    stretch->times++;
    return stretch;
}

/* Cudagraph trees wait, collect garbage and copy inputs around each capture. */
static bool is_stalled_by_recording(struct reading *reading, uint64_t now)
{
    const struct history *history = &reading->process->history;
    for (; reading->next_recording < history->recordings.count; reading->next_recording++) {
        const struct recording *recording = history->recordings.items[reading->next_recording];
        if (now <= recording->stall_began + recording->stall)
            return now > recording->stall_began;
    }
    return false;
}

/* A release is stamped on entry, and all else on return. */
static enum spent way_of(struct reading *reading, const struct loader *loader, const struct record *record,
                         const struct frame *stack)
{
    if (reading->in_call_of_nccl)
        return SPENT_RANKS;
    if (stack->in_compiler)
        return SPENT_COMPILING;
    if (record->tag == TAG_capture_end || record->tag == TAG_instantiate || loader->captures.open.count ||
        is_stalled_by_recording(reading, loader->time))
        return SPENT_RECORDING;
    if (record->tag == TAG_allocate || reading->tag == TAG_release)
        return SPENT_ALLOCATING;
    if (record->tag == TAG_launch || (stack->in_cudagraph_trees && !stack->in_tree_pool))
        return SPENT_REPLAY;
    return stack->data_call ? SPENT_DATA : SPENT_EAGER;
}

static void count_work(struct reading *reading, struct phase_time *time, const struct process *now, bool is_launch)
{
    const struct recording *launched = is_launch ? now->history.gpu.last_launched : NULL;
    const struct recording *whole = launched ? history_find(&reading->process->history, launched->id) : NULL;
    time->launches += is_launch;
    time->eager_kernels += now->kernels.eager - MIN(now->kernels.eager, reading->kernels.eager);
    time->graph_kernels += now->kernels.in_graphs - MIN(now->kernels.in_graphs, reading->kernels.in_graphs);
    if (whole && whole->timed_launches)
        time->gpu_microseconds += whole->gpu_nanoseconds / whole->timed_launches; /* nanoseconds, until the end */
}

static void spend_until(struct reading *reading, const struct loader *loader, const struct record *record,
                        const struct frame *stack, struct phase_reading *phase)
{
    uint64_t passed = loader->time - reading->time;
    if (passed >= IDLE_SERVER && steps_are_engines(&loader->process->steps) &&
        reading->step != loader->process->steps.step)
        return;
    bool is_wait = record->tag == TAG_host_wait;
    bool is_stackless = record->tag == TAG_capture_end || record->tag == TAG_wait_end || reading->tag == TAG_release;
    struct spent_at spent = {way_of(reading, loader, record, stack),
                             loader_site(loader, is_stackless ? reading->stack : stack->id), passed};
    if (is_wait && spent.how != SPENT_COMPILING && spent.how != SPENT_RECORDING) {
        uint64_t waited = MIN(passed, record->host_wait.microseconds);
        spend(phase, (struct spent_at){reading->follows_collective ? SPENT_RANKS : SPENT_DEVICE, spent.site, waited},
              0);
        spent.microseconds -= waited;
        /* A wait brings the count of kernels up to date. Those that came before it belong to the line before. */
        if (spent.how == SPENT_EAGER && loader->process->kernels.eager == reading->kernels.eager)
            spent.how = SPENT_OTHER;
        else if (spent.how == SPENT_EAGER && reading->tag != TAG_host_wait)
            spent.site = loader_site(loader, reading->stack);
    }
    bool is_pause = spent.microseconds >= SHORTEST_PAUSE_US && spent.how != SPENT_RANKS;
    struct stretch *stretch = spend(phase, spent, is_pause ? reading->stack + UINT64_C(1) : 0);
    FOR_EACH(sample, &reading->samples) {
        if (is_pause && sample->time <= reading->time + spent.microseconds)
            PUSH(&stretch->samples, sample->stack);
    }
}

/* The shim brackets the device's waits too, in a process with peers. Those end with a record of their own. */
static bool is_event(const struct reading *reading, const struct loader *loader, const struct record *record,
                     const struct frame *stack)
{
    if (record->tag == TAG_wait_begin || record->tag == TAG_wait_end)
        return record->tag == TAG_wait_end ? reading->in_call_of_nccl : record->wait_begin.communicator;
    return !stack->python_frame || stack->in_backward || loader->thread == reading->working_thread || !reading->step;
}

static void after_record(void *state, const struct loader *loader, const struct record *record)
{
    struct reading *reading = state;
    const struct process *now = loader->process;
    const struct frame *stack = stack_of_work(loader->symbols, record);
    if (record->tag == TAG_idle_sample && reading->samples.count < MOST_SAMPLES_IN_A_PAUSE)
        PUSH(&reading->samples, (struct sample){loader->time, record->idle_sample.stack});
    if (loader->gap.is_open)
        reading->time = 0;
    if (stack && (now->steps.step != reading->step || !reading->working_thread) && stack->python_frame &&
        !stack->in_backward)
        reading->working_thread = loader->thread;
    if (!stack || loader->gap.is_open || !is_event(reading, loader, record, stack) ||
        now->ledger.now.position > now->last_event)
        return;
    struct phase_reading *phase = phase_now(reading, now);
    if (phase && reading->time) {
        spend_until(reading, loader, record, stack, phase);
        count_work(reading, &phase->time, now, record->tag == TAG_launch);
    }
    if (record->tag == TAG_host_wait || record->tag == TAG_collective || record->tag == TAG_launch)
        reading->follows_collective = record->tag != TAG_host_wait && now->nccl.identities.count;
    reading->in_call_of_nccl = record->tag == TAG_wait_begin;
    reading->time = MAX(loader->time, 1);
    reading->step = now->steps.step;
    reading->stack = stack->id;
    reading->tag = record->tag;
    reading->kernels = now->kernels;
    reading->samples.count = 0;
}

/* A thread that is inside PyTorch may only be held up by a full queue of launches. */
static struct spent_at spent_in_sample(const struct process *process, struct spent_at usual, uint32_t sample)
{
    const struct frame *stack = frame_of(&process->symbols, sample);
    if (stack->data_call)
        return (struct spent_at){SPENT_DATA, {stack->data_call, 0}, 0};
    if (stack->in_compiler)
        return (struct spent_at){SPENT_COMPILING, {sample, 0}, 0};
    bool is_in_torch = stack->owner == OWNER_FRAMEWORK && (stack->model_call || stack->optimizer_call ||
                                                           file_has_trait(stack->file, FRAME_STARTS_BACKWARD));
    if (!stack->defined || is_in_torch || sample == frame_of(&process->symbols, usual.site.stack)->python_frame)
        return usual;
    return (struct spent_at){
        usual.how == SPENT_RECORDING && stack->model_call ? usual.how : SPENT_OTHER, {sample, 0}, 0};
}

static struct spent_at share_of(const struct process *process, const struct stretch *stretch, size_t index)
{
    struct spent_at share = stretch->spent;
    if (stretch->samples.count)
        share = spent_in_sample(process, share, stretch->samples.items[index]);
    if ((!stretch->samples.count || !stretch->is_in_steps) && stretch->is_pause && share.how <= SPENT_REPLAY &&
        stretch->spent.microseconds >= LONG_PAUSE_US * stretch->times)
        share.how = SPENT_OTHER;
    share.microseconds = stretch->spent.microseconds / MAX(stretch->samples.count, 1);
    return share;
}

struct line_total {
    uint64_t key;
    struct spent_at spent;
    UT_hash_handle hh;
};

static int by_time(const void *a, const void *b)
{
    return ORDER(((const struct spent_at *)b)->microseconds, ((const struct spent_at *)a)->microseconds);
}

static void add_up_lines(const struct process *process, struct phase_reading *phase)
{
    struct line_total *lines = NULL;
    for (const struct stretch *stretch = phase->stretches; stretch; stretch = stretch->hh.next) {
        for (size_t i = 0; i < MAX(stretch->samples.count, 1); i++) {
            struct spent_at share = share_of(process, stretch, i);
            struct line_total *line =
                TABLE_ENSURE(lines, mix(place_key(place_of_site(process, share.site)), share.how));
            phase->time.microseconds += share.microseconds;
            phase->time.by_way[share.how] += share.microseconds;
            share.microseconds += line->spent.microseconds;
            line->spent = share;
        }
    }
    for (const struct line_total *line = lines; line; line = line->hh.next)
        PUSH(&phase->time.lines, line->spent);
    SORT(&phase->time.lines, by_time);
    HASH_CLEAR(hh, lines);
}

static int by_size(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void finish(const struct process *process, struct phase_reading *phase)
{
    struct phase_time *time = &phase->time;
    close_step(phase);
    add_up_lines(process, phase);
    SORT(&phase->step_times, by_size);
    if ((time->steps = phase->step_times.count)) {
        time->first_step = phase->steady.first;
        time->last_step = phase->steady.last;
        time->median = phase->step_times.items[time->steps / 2];
        time->p99 = phase->step_times.items[(99 * time->steps - 1) / 100];
    }
    for (size_t i = 0; i < SLOWEST_STEPS && phase->slowest[i].longest_stretch; i++) {
        const struct open_step *slow = &phase->slowest[i];
        time->slowest[i] =
            (struct slow_step){slow->step, slow->microseconds,
                               share_of(process, slow->longest_stretch, slow->longest_stretch->samples.count / 2)};
        time->slowest[i].longest.microseconds = slow->longest;
    }
    time->gpu_microseconds /= 1000;
    for (struct stretch *stretch = phase->stretches; stretch; stretch = stretch->hh.next)
        RELEASE(&stretch->samples);
    HASH_CLEAR(hh, phase->stretches);
    RELEASE(&phase->step_times);
}

phase_time_list time_phases(const struct process *process)
{
    struct reading reading = {.process = process};
    phase_time_list times = {0};
    if (!process->is_summary)
        process_watch(process, (struct watcher){after_record, &reading});
    for (struct phase_reading *phase = reading.phases; phase; phase = phase->hh.next) {
        finish(process, phase);
        if (phase->time.microseconds)
            PUSH(&times, phase->time);
        else
            RELEASE(&phase->time.lines);
    }
    HASH_CLEAR(hh, reading.phases);
    RELEASE(&reading.samples);
    return times;
}

void release_phase_times(phase_time_list *times)
{
    FOR_EACH(time, times) {
        RELEASE(&time->lines);
    }
    RELEASE(times);
}

const struct phase_time *main_phase_time(const phase_time_list *times)
{
    const struct phase_time *longest = NULL;
    FOR_EACH(time, times) {
        longest = time->steps && (!longest || time->microseconds > longest->microseconds) ? time : longest;
    }
    return longest;
}

uint64_t in_a_step(const struct phase_time *time, uint64_t total)
{
    return rounded_ratio(total, MAX(time->steps, 1));
}

/* Only replays are timed, so a device that they leave idle may still be busy with eager kernels. */
enum bound bound_of(const struct phase_time *time)
{
    if (!time->gpu_microseconds)
        return BOUND_UNKNOWN;
    uint64_t busy = MAX(time->gpu_microseconds, time->by_way[SPENT_DEVICE]);
    return 100 * busy >= DEVICE_BOUND_PERCENT * time->microseconds ? BOUND_BY_DEVICE
           : time->eager_kernels <= time->graph_kernels            ? BOUND_BY_HOST
                                                                   : BOUND_UNKNOWN;
}
