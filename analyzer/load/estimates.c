#include "estimates.h"

static uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)MIN((double)value * (double)numerator / (double)denominator + 0.5, 1e15) : 0;
}

static uint64_t work_between(struct milestone from, struct milestone to, bool by_kernels)
{
    return by_kernels ? to.kernels - MIN(to.kernels, from.kernels) : to.events - MIN(to.events, from.events);
}

/* How many have begun within the work, at the rate of `count` to `known_work`. One begins with its first event. */
static uint64_t begun_within(uint64_t work, uint64_t count, uint64_t known_work)
{
    return work && known_work ? (uint64_t)MIN((double)(work - 1) * (double)count / (double)known_work, 1e15) : 0;
}

/* The step and the pass by then. */
static struct rounds estimate(const struct loader *loader, struct milestone then)
{
    struct milestone from = loader->gap.milestones[0], last = loader->gap.last_seen;
    /* Kernels are written in lumps, so their count at the start of a step is rough. */
    bool by_kernels = last.events <= from.events;
    uint64_t work = work_between(last, then, by_kernels), known_work = work_between(from, last, by_kernels);
    return (struct rounds){last.step + begun_within(work, last.step - from.step, known_work),
                           last.pass + begun_within(work, last.pass - from.pass, known_work)};
}

struct rounds estimate_at(const struct loader *loader, uint64_t clock)
{
    struct milestone then = milestone_of(loader->process);
    then.events = MIN(then.events, clock);
    return estimate(loader, then);
}

/* It had so many rounds from `first` to `last`, and keeps that rate until `then`. */
static uint64_t rounds_since(uint64_t rounds, uint64_t first, uint64_t last, uint64_t then)
{
    uint64_t ticks = last + 1 - MIN(last, first);
    return rounds + scaled(MIN(rounds, ticks), then - MIN(then, last), ticks);
}

/* A group that was in use goes on being so as often as it was. One that is new is taken to be in use all the time. */
struct rounds rounds_at(const struct loader *loader, const struct group *group, struct rounds when)
{
    const struct recording *first = group->recordings.items[0];
    struct milestone last = loader->gap.last_seen;
    if (first->in_dropped_part)
        return (struct rounds){when.steps + 1 - MIN(when.steps, first->step),
                               when.passes + 1 - MIN(when.passes, first->pass)};
    struct rounds before = group->rounds_before_gap;
    return (struct rounds){rounds_since(before.steps, first->step, last.step, when.steps),
                           rounds_since(before.passes, first->pass, last.pass, when.passes)};
}

struct rounds later_of(struct rounds a, struct rounds b)
{
    return (struct rounds){MAX(a.steps, b.steps), MAX(a.passes, b.passes)};
}

void estimate_steps(struct loader *loader)
{
    struct process *process = loader->process;
    struct steps *steps = &process->steps;
    struct rounds now = later_of(estimate(loader, milestone_of(process)), (struct rounds){steps->step, steps->pass});
    if (now.steps != steps->step || now.passes != steps->pass)
        steps_skip_to(steps, process->ledger.now.step = now.steps, now.passes);
}

void load_place_in_dropped_part(struct loader *loader, struct recording *recording)
{
    struct group *group = recording->group;
    recording->made = group->rounds =
        later_of(group->rounds, rounds_at(loader, group, (struct rounds){recording->step, recording->pass}));
}
