#include "steps.h"

enum { MAX_THREADS_FOLLOWED = 64 };

/* Launches whose stack could not be read all count under this id, which no frame has. */
enum { UNKNOWN_CALL = 0 };

static struct call_site *site_for(struct steps *steps, uint32_t call)
{
    EXTEND(&steps->sites, call + 1);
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

void steps_switch_thread(struct steps *steps, uint64_t thread)
{
    for (steps->thread = 0; steps->thread < steps->threads.count; steps->thread++)
        if (steps->threads.items[steps->thread].thread == thread)
            return;
    if (steps->threads.count == MAX_THREADS_FOLLOWED)
        steps->threads.count = 0;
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

void steps_survey(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t recording)
{
    if (stack->optimizer_call && optimizer_starts(steps, stack))
        site_for(steps, stack->optimizer_call)->optimizer_runs++;
    bool entered;
    struct call_site *site = follow(steps, stack, activity, &entered);
    if (!site)
        return;
    steps->worked |= !stack->optimizer_call;
    if (entered && (!site->visits || site->last_interval != steps->interval)) {
        site->intervals_visited++;
        site->last_interval = steps->interval;
        site->visits_in_last_interval = 0;
    }
    site->visits += entered;
    site->visits_in_last_interval += entered;
    if (activity == ACTIVITY_LAUNCH) {
        site->launches++;
        site->first_launches += recording > steps->newest_launched;
        steps->newest_launched = MAX(steps->newest_launched, recording);
        steps->launches++;
        steps->launches_in_interval++;
    }
}

/* Called in at least half of the steps, and not much more after the last of them than in one. */
static bool trains(const struct steps *steps, const struct call_site *site, uint64_t final_interval)
{
    uint64_t after = site->last_interval == final_interval ? site->visits_in_last_interval : 0;
    uint64_t intervals = site->intervals_visited - (after > 0);
    return intervals && 2 * intervals >= steps->sites.items[steps->optimizer].optimizer_runs &&
           after * intervals <= 2 * (site->visits - after);
}

void steps_finish_survey(struct steps *steps)
{
    /* Of step() and zero_grad(), the one that was first seen later ends the step. */
    uint64_t most = 2;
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
    steps->optimizer = marks_steps ? steps->optimizer : 0;
    steps->optimizer_runs_left = most;
    steps->step = steps->optimizer != 0;
    steps->interval = steps->threads.count = 0;
    steps->worked = false;
}

/* A call that is never seen to be left, and launches only new executables, gives no other sign of its loop. */
static bool is_opaque(const struct call_site *site)
{
    return site->visits == 1 && site->first_launches == site->launches;
}

static void advance_step(struct steps *steps, const struct frame *stack, const struct call_site *entered_site)
{
    if (!steps->step_done || stack->optimizer_call || stack->in_backward || !stack->defined)
        return;
    /* After the optimizer's last run comes clean-up or evaluation, unless the loop opens with zero_grad(). */
    if (steps->optimizer_runs_left || (entered_site && entered_site->in_training)) {
        steps->step++;
        steps->step_done = false;
    }
}

void steps_advance(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t last_launch_pass)
{
    if (stack->optimizer_call && optimizer_starts(steps, stack) && stack->optimizer_call == steps->optimizer) {
        steps->optimizer_runs_left--;
        steps->step_done = true;
    }
    if (activity == ACTIVITY_FREE)
        return;
    bool entered;
    struct call_site *site = follow(steps, stack, activity, &entered);
    steps->worked |= site && !stack->optimizer_call;
    if (site && site->launches) {
        bool launch = activity == ACTIVITY_LAUNCH;
        bool call_repeats = entered ? site->last_pass == steps->pass : launch && is_opaque(site);
        steps->pass += call_repeats || (launch && last_launch_pass == steps->pass);
        site->last_pass = steps->pass;
    }
    if (steps->optimizer)
        advance_step(steps, stack, entered ? site : NULL);
    else
        steps->step = steps->pass;
}
