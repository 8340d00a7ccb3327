#include "steps.h"

#include "thresholds.h"

enum { MAX_THREADS_FOLLOWED = 64, MOST_CANDIDATES = 4096, MOST_RANGE_NAMES = 8 };

/* Launches whose stack could not be read all count under this id, which no frame has. */
enum { UNKNOWN_CALL = 0 };

static RARE void add_sites(struct steps *steps, uint32_t call)
{
    EXTEND(&steps->sites, call + 1);
}

static struct call_site *site_for(struct steps *steps, uint32_t call)
{
    if (call >= steps->sites.count)
        add_sites(steps, call);
    return &steps->sites.items[call];
}

uint32_t launching_call(const struct frame *stack)
{
    return stack->in_backward ? UNKNOWN_CALL : stack->model_call ? stack->model_call : stack->own_frame;
}

uint64_t last_pass_of_call(const struct steps *steps, uint32_t call)
{
    return call != UNKNOWN_CALL && call < steps->sites.count ? steps->sites.items[call].last_pass : steps->pass;
}

/* Threads come and go, and one that is forgotten inside a call would seem to enter it again. The first to come, such as
 * the main thread, are the likeliest to stay. */
static void make_room_for_thread(struct steps *steps)
{
    size_t kept = 0;
    FOR_EACH(position, &steps->threads) {
        if (position->call != UINT32_MAX || position->step_line)
            steps->threads.items[kept++] = *position;
    }
    steps->threads.count = kept < MAX_THREADS_FOLLOWED ? kept : MAX_THREADS_FOLLOWED / 2;
}

NOT_INLINED void steps_switch_thread(struct steps *steps, uint64_t thread)
{
    steps->settled_calls = 0;
    for (steps->thread = 0; steps->thread < steps->threads.count; steps->thread++)
        if (steps->threads.items[steps->thread].thread == thread)
            return;
    if (steps->threads.count == MAX_THREADS_FOLLOWED)
        make_room_for_thread(steps);
    steps->thread = steps->threads.count;
    PUSH(&steps->threads, (struct thread_position){.thread = thread, .call = UINT32_MAX});
}

/* Follows the thread into or out of a call, and returns the call if the thread is in one. Frees are not followed:
 * `x = layer(x)` frees outside the call without having come round any loop but that over the layers. */
static struct call_site *follow(struct steps *steps, const struct frame *stack, enum activity activity, bool *entered)
{
    *entered = false;
    if (activity == ACTIVITY_FREE || stack->in_backward || (!stack->defined && activity != ACTIVITY_LAUNCH))
        return NULL;
    if (!steps->threads.count)
        steps_switch_thread(steps, 0);
    bool inside = stack->model_call || activity == ACTIVITY_LAUNCH;
    uint32_t call = inside ? launching_call(stack) : UINT32_MAX, *position = &steps->threads.items[steps->thread].call;
    *entered = inside && *position != call;
    *position = call;
    return inside ? site_for(steps, call) : NULL;
}

/* Whether the thread has just come to a line of a library's step. */
static bool enters_step_line(struct steps *steps, const struct frame *stack, enum activity activity)
{
    if (activity == ACTIVITY_FREE || !stack->python_frame || !steps->threads.count)
        return false;
    uint32_t *position = &steps->threads.items[steps->thread].step_line, before = *position;
    return (*position = stack->step_line) && before != stack->step_line;
}

/* Whether this is the optimizer's first sign of life since the model ran. */
static bool optimizer_starts(struct steps *steps, const struct frame *stack)
{
    if (steps->worked) {
        steps->worked = false;
        steps->interval++;
        steps->launches_in_interval = 0;
    }
    struct call_site *optimizer = site_for(steps, stack->optimizer_call);
    bool starts = optimizer->last_optimizer_run != steps->interval;
    optimizer->last_optimizer_run = steps->interval;
    return starts;
}

/* Autograd's threads have no stack to show, but only a backward pass allocates on them. */
static bool is_model_work(const struct frame *stack, enum activity activity, const struct call_site *site)
{
    return site ? !stack->optimizer_call : activity == ACTIVITY_ALLOCATE && (!stack->defined || stack->in_backward);
}

/* A call allocates and frees tensors by the hundred, and only the first allocation moves the clocks. */
static bool tells_nothing_new(const struct steps *steps, const struct frame *stack, enum activity activity)
{
    if (activity == ACTIVITY_FREE && !stack->optimizer_call)
        return true;
    return (activity == ACTIVITY_ALLOCATE || activity == ACTIVITY_FREE) && stack->calls + 1 == steps->settled_calls;
}

/* Each allocation counts if passes are marked by one, and in a backward pass that an optimizer has called. */
static void settle(struct steps *steps, const struct frame *stack, enum activity activity)
{
    bool each_counts = steps->recurring_allocation || (stack->optimizer_call && stack->in_backward);
    steps->settled_calls = activity == ACTIVITY_ALLOCATE && !each_counts ? stack->calls + 1 : 0;
}

static void count_work(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t size)
{
    steps->work.frees += activity == ACTIVITY_FREE;
    if (activity != ACTIVITY_ALLOCATE ||
        (stack->in_torch_allocator && steps->sees_tensors)) /* segments have a rate of their own */
        return;
    /* Copying the whole would wait for the store into one field. */
    struct work work = {++steps->work.allocations, steps->work.frees, steps->work.kernels};
    struct call_site *site = site_for(steps, stack->id);
    if (!site->allocations++) {
        site->first_allocation = work;
        site->builds_model = stack->builds_model;
    }
    if (UNLIKELY(!stack->model_call) && stack->own_frame && !stack->optimizer_call && !stack->in_backward)
        site->bursts_outside_calls +=
            site->allocations == 1 || work.allocations != site->last_allocation.allocations + 1;
    site->last_allocation = work;
    site->steady_size = site->allocations <= WARM_UP_ALLOCATIONS || size == site->steady_size ? size : 0;
}

void steps_learn_kernels(struct steps *steps, uint64_t count)
{
    steps->work.kernels += count;
}

static void note_range_name(struct steps *steps, struct range_event event)
{
    FOR_EACH(title, &steps->range_names) {
        if (ends_with(*title, event.name))
            return;
    }
    PUSH(&steps->range_names, range_title(event.domain, event.name));
}

void steps_learn_ranges(struct steps *steps, const struct symbols *symbols, const struct record *record)
{
    if (!step_range())
        return;
    struct range_event event = ranges_read(&steps->first_pass_ranges, symbols, record);
    steps->from_ranges |= event.begins_step;
    if (event.name && !steps->from_ranges && steps->range_names.count < MOST_RANGE_NAMES)
        note_range_name(steps, event);
}

static void count_launch(struct steps *steps, struct call_site *site, uint64_t recording)
{
    steps->launches++;
    site->launches++;
    site->first_launches +=
        start_up_note_launch(&steps->sites, &steps->first_launches, site, steps->launches, recording);
    steps->launches_in_interval++;
}

void steps_learn(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t detail)
{
    count_work(steps, stack, activity, detail);
    if (LIKELY(tells_nothing_new(steps, stack, activity)))
        return;
    settle(steps, stack, activity);
    if (stack->optimizer_call && optimizer_starts(steps, stack)) {
        site_for(steps, stack->optimizer_call)->optimizer_runs++;
        steps->optimizer_was_captured |= steps->open_captures > 0;
        turns_note_run(&site_for(steps, stack->optimizer_call)->turns, detail);
    }
    if (enters_step_line(steps, stack, activity))
        site_for(steps, stack->step_line)->line_entries++;
    bool entered;
    struct call_site *site = follow(steps, stack, activity, &entered);
    steps->worked |= is_model_work(stack, activity, site);
    if (!site)
        return;
    if (entered && (!site->visits || site->last_interval != steps->interval)) {
        site->intervals_visited++;
        site->last_interval = steps->interval;
        site->visits_in_last_interval = 0;
    }
    site->last_work = ++steps->work_in_calls;
    site->first_work = site->first_work ?: site->last_work;
    site->visits += entered;
    site->visits_in_last_interval += entered;
    site->intervals_revisited += entered && site->visits_in_last_interval == 2;
    if (activity == ACTIVITY_LAUNCH)
        count_launch(steps, site, detail);
}

/* Called in at least half of the steps, and not much more after the last of them than in one. */
static bool trains(const struct steps *steps, const struct call_site *site, uint64_t final_interval)
{
    uint64_t after = site->last_interval == final_interval ? site->visits_in_last_interval : 0;
    uint64_t intervals = site->intervals_visited - (after > 0);
    return intervals && 2 * intervals >= steps->sites.items[steps->optimizer].optimizer_runs &&
           after * intervals <= EVALUATION_FACTOR * (site->visits - after);
}

/* Whether the allocation recurs in a loop that does work, fills most of the run, and lasts to its end. */
static bool recurs_through_run(const struct steps *steps, const struct call_site *site)
{
    const struct work *first = &site->first_allocation, *last = &site->last_allocation, *all = &steps->work;
    uint64_t kernels = last->kernels - first->kernels, span = kernels + last->allocations - first->allocations;
    uint64_t after = all->kernels - last->kernels + all->allocations - last->allocations;
    return site->allocations >= TURNS_OF_A_LOOP && 2 * (kernels + last->frees - first->frees) >= site->allocations &&
           2 * span >= all->kernels + all->allocations && 100 * after <= AFTER_LOOP_PERCENT * span;
}

/* Most of a loop's allocations are made once in each turn, so the commonest count is the number of turns. */
static uint32_t find_recurring_allocation(const struct steps *steps)
{
    VECTOR(const struct call_site *) candidates = {0};
    FOR_EACH(site, &steps->sites) {
        if (site != steps->sites.items && recurs_through_run(steps, site) && candidates.count < MOST_CANDIDATES)
            PUSH(&candidates, site);
    }
    const struct call_site *best = NULL;
    size_t most = 0;
    bool only_builds = true;
    FOR_EACH(candidate, &candidates) {
        only_builds &= (*candidate)->builds_model;
        size_t alike = 0;
        FOR_EACH(other, &candidates) {
            alike += (*other)->allocations == (*candidate)->allocations;
        }
        if (!best || alike > most || (alike == most && (*candidate)->allocations < best->allocations)) {
            best = *candidate;
            most = alike;
        }
    }
    RELEASE(&candidates);
    return only_builds ? 0 : best - steps->sites.items;
}

/* Most lines of a step run once in each, so the count that most entries belong to is the number of steps. Of the lines
 * that have it, the one that was seen first begins the step. */
static uint32_t find_step_line(const struct steps *steps)
{
    VECTOR(const struct call_site *) lines = {0};
    FOR_EACH(site, &steps->sites) {
        if (site->line_entries && lines.count < MOST_CANDIDATES)
            PUSH(&lines, site);
    }
    uint64_t most = 0, best = 0;
    FOR_EACH(line, &lines) {
        uint64_t entries = 0;
        FOR_EACH(other, &lines) {
            entries += (*other)->line_entries == (*line)->line_entries ? (*other)->line_entries : 0;
        }
        best = entries > most ? (uint64_t)(*line - steps->sites.items) : best;
        most = MAX(most, entries);
    }
    RELEASE(&lines);
    return best;
}

/* Optimizers may also alternate from one batch to the next. They share a step if the loop does something once a round.
 */
static uint64_t count_optimizers_in_turn(const struct steps *steps)
{
    const struct call_site *optimizer = &steps->sites.items[steps->optimizer];
    uint64_t round = turns_in_round(&optimizer->turns), rounds = optimizer->optimizer_runs / round;
    for (size_t id = 1; round > 1 && rounds >= TURNS_OF_A_LOOP && id < steps->sites.count; id++)
        if (steps->sites.items[id].bursts_outside_calls == rounds)
            return round;
    return 1;
}

static void choose_pass_markers(struct steps *steps)
{
    bool model_loops = false;
    FOR_EACH(site, &steps->sites) {
        model_loops |= site->visits >= TURNS_OF_A_LOOP;
    }
    FOR_EACH(site, &steps->sites) {
        site->marks_passes = steps->launches ? site->launches : model_loops && site->visits > 1;
    }
    if (!steps->launches && !model_loops)
        steps->recurring_allocation = find_recurring_allocation(steps);
}

static int by_first_work(const void *a, const void *b)
{
    return ORDER((*(struct call_site *const *)a)->first_work, (*(struct call_site *const *)b)->first_work);
}

static void find_loops_of_markers(struct steps *steps)
{
    VECTOR(struct call_site *) markers = {0};
    FOR_EACH(site, &steps->sites) {
        if (site->marks_passes)
            PUSH(&markers, site);
    }
    SORT(&markers, by_first_work);
    uint64_t loop_ends = 0, loop = 0;
    FOR_EACH(marker, &markers) {
        loop = (*marker)->first_work > loop_ends ? (uint64_t)(*marker - steps->sites.items) + 1 : loop;
        loop_ends = MAX(loop_ends, (*marker)->last_work);
        (*marker)->loop = loop;
    }
    RELEASE(&markers);
}

const char *steps_source(const struct steps *steps)
{
    return steps->from_ranges            ? "NVTX ranges"
           : steps->optimizer            ? "optimizer"
           : steps->step_line            ? (steps_are_engines(steps) ? "engine steps" : "generated tokens")
           : steps->launches             ? "graph calls"
           : steps->recurring_allocation ? "allocations"
           : steps->step                 ? "model calls"
                                         : NULL;
}

void steps_finish_learning(struct steps *steps)
{
    ranges_release(&steps->first_pass_ranges);
    choose_pass_markers(steps);
    find_loops_of_markers(steps);
    /* Of step() and zero_grad(), the one that was first seen later ends the step. */
    uint64_t most = LEAST_OPTIMIZER_RUNS;
    FOR_EACH(site, &steps->sites) {
        if (site->optimizer_runs >= most) {
            most = site->optimizer_runs;
            steps->optimizer = site - steps->sites.items;
        }
    }
    /* An optimizer that was captured into a graph runs on unseen, so it cannot mark the steps. */
    bool marks_steps = 2 * steps->launches_in_interval <= steps->launches;
    FOR_EACH(site, &steps->sites) {
        site->in_training = steps->optimizer && trains(steps, site, steps->interval);
        site->last_optimizer_run = 0;
        marks_steps |= site->in_training && site->launches;
    }
    marks_steps &= !steps->optimizer_was_captured || !steps->launches;
    steps->optimizer = marks_steps && !steps->from_ranges ? steps->optimizer : 0;
    steps->optimizer_runs_left = most;
    steps->optimizers_in_turn = steps->optimizer ? count_optimizers_in_turn(steps) : 1;
    steps->step = steps_are_marked(steps);
    steps->step_line = steps->step ? 0 : find_step_line(steps);
    steps->has_start_up = steps->in_start_up =
        !steps_are_marked(steps) && find_start_up(&steps->sites, steps->launches);
    RELEASE(&steps->first_launches);
    steps->interval = steps->threads.count = steps->settled_calls = 0;
    steps->worked = false;
}

/* A call that is never seen to be left, and launches only new executables, gives no other sign of its loop. */
static bool is_opaque(const struct call_site *site)
{
    return site->visits == 1 && site->first_launches == site->launches;
}

/* Gradients that lie in a graph's pool are never freed, so an optimizer can pass unseen in some steps. A call that
 * comes once in most steps marks those. */
static bool is_called_again(const struct steps *steps, const struct call_site *site)
{
    return site && steps->optimizers_in_turn == 1 && site->in_training &&
           2 * site->intervals_revisited < site->intervals_visited && site->last_step == steps->step;
}

static void advance_step(struct steps *steps, const struct frame *stack, struct call_site *entered_site)
{
    bool resumes = steps->step_done && !stack->optimizer_call && !stack->in_backward && stack->defined;
    /* After the optimizer's last run comes clean-up or evaluation, unless the loop opens with zero_grad(). */
    if (resumes ? steps->optimizer_runs_left || (entered_site && entered_site->in_training)
                : is_called_again(steps, entered_site)) {
        steps->step++;
        steps->step_done = false;
    }
    if (entered_site)
        entered_site->last_step = steps->step;
}

/* In the first turn a library may allocate workspaces from the same stack. One shows by its size; another may follow,
 * and shows if no kernel ran in between. That is known only after a new segment, which brings the count up to date. */
static bool allocation_recurs(struct steps *steps, const struct frame *stack, uint64_t size)
{
    bool follows_workspace = steps->no_kernel_since_workspace && steps->follows_segment;
    steps->follows_segment = stack->in_torch_allocator;
    if (!stack->id || stack->id != steps->recurring_allocation)
        return false;
    uint64_t steady_size = steps->sites.items[stack->id].steady_size;
    steps->no_kernel_since_workspace = steady_size && size != steady_size;
    return !steps->no_kernel_since_workspace && !follows_workspace;
}

void steps_skip_to(struct steps *steps, uint64_t step, uint64_t pass)
{
    steps->step = step;
    steps->pass = pass;
    steps->settled_calls = 0;
}

void steps_note_kernels(struct steps *steps)
{
    steps->no_kernel_since_workspace = false;
}

void steps_note_wait(struct steps *steps, const struct frame *stack)
{
    if (!stack->python_frame || stack->model_call || stack->in_backward || !steps->threads.count)
        return;
    steps->threads.items[steps->thread].call = UINT32_MAX;
    steps->settled_calls = 0;
}

/* Compiling calls a model from other places too, but not batch after batch. */
static bool runs_batches(const struct call_site *site)
{
    return site->visits >= TURNS_OF_A_LOOP && site->visits >= 2 * site->intervals_visited;
}

static void follow_loop(struct steps *steps, const struct frame *stack, const struct call_site *site)
{
    uint32_t loop = 0;
    if (steps->optimizer) {
        loop = stack->optimizer_call == steps->optimizer || (site && site->in_training) ? steps->optimizer + 1 : 0;
        steps->evaluates = loop   ? false
                           : site ? steps->loop && !stack->phase_frame && runs_batches(site)
                                  : steps->evaluates;
    } else if (steps->step) {
        uint32_t marker = steps->step_line ?: steps->recurring_allocation;
        loop = marker ? marker + 1 : site ? site->loop : 0;
    }
    if (loop)
        site_for(steps, (steps->loop = loop) - 1)->loop_ended = steps->step;
}

void steps_advance(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t detail)
{
    if (LIKELY(tells_nothing_new(steps, stack, activity)))
        return;
    settle(steps, stack, activity);
    if (stack->optimizer_call && optimizer_starts(steps, stack) && stack->optimizer_call == steps->optimizer) {
        steps->step_done = --steps->optimizer_runs_left % steps->optimizers_in_turn == 0;
    }
    /* A server that never gets a request has only the loops of its start-up, and they are no steps. */
    if (activity == ACTIVITY_FREE ||
        (!steps_are_marked(steps) && !steps->step_line && stack->routines & routines_that(ROLE_STARTS_UP)))
        return;
    bool entered;
    struct call_site *site = follow(steps, stack, activity, &entered);
    steps->worked |= is_model_work(stack, activity, site);
    steps->pass += allocation_recurs(steps, stack, detail);
    if (steps->step_line && enters_step_line(steps, stack, activity) && stack->step_line == steps->step_line) {
        steps->step++;
        steps->pass++;
    }
    if (UNLIKELY(steps->in_start_up) && activity == ACTIVITY_LAUNCH && site && !site->launched.warms_up) {
        steps->in_start_up = false;
        steps->start_up_passes = steps->pass++;
    }
    if (site && site->marks_passes) {
        bool launch = activity == ACTIVITY_LAUNCH;
        bool call_repeats = entered ? site->last_pass == steps->pass : launch && is_opaque(site);
        bool opens_loop = steps->loop && site->loop != steps->loop && !steps_are_marked(steps) &&
                          MAX(site->visits, site->launches) >= TURNS_OF_A_LOOP;
        steps->pass += call_repeats || opens_loop || (launch && detail == steps->pass);
        site->last_pass = steps->pass;
    }
    if (steps->optimizer)
        advance_step(steps, stack, entered ? site : NULL);
    else if (!steps_are_marked(steps) && !steps->in_start_up)
        steps->step = steps->pass - MIN(steps->pass, steps->start_up_passes);
    follow_loop(steps, stack, site);
}

void steps_advance_by_range(struct steps *steps)
{
    if (!steps->from_ranges)
        return;
    steps->step += steps->range_has_begun;
    steps->range_has_begun = true;
    steps->pass++;
    steps->settled_calls = 0;
}
