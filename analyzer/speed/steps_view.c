#include "steps_view.h"

#include "analysis/phase_text.h"
#include "model/job/places.h"
#include "support/words.h"

struct steps_view view_steps(const struct process *process)
{
    struct steps_view view = {.process = process, .times = time_phases(process)};
    view.main = main_phase_time(&view.times);
    if ((view.checks_readiness = view.main && !process->launches))
        view.obstacles = find_obstacles(process, view.main);
    return view;
}

void release_steps_view(struct steps_view *view)
{
    release_phase_times(&view->times);
    RELEASE(&view->obstacles);
}

const char *title_of_phase_time(const struct process *process, const struct phase_time *time)
{
    const char *name = name_phase(process, time->phase);
    if (!time->steps)
        return format("%s: %s in all", name, as_duration(time->microseconds));
    return format("%s: steps %s-%s, median %s, p99 %s", name, as_number(time->first_step), as_number(time->last_step),
                  as_duration(time->median), as_duration(time->p99));
}

const char *cite_site(const struct process *process, struct site site)
{
    struct place place = place_of_site(process, site);
    const char *source = source_line(process, place);
    return source ? format("%s  %s", place_name(place), source) : place_name(place);
}

const struct spent_at *dearest_line(const struct phase_time *time, enum spent how, size_t rank)
{
    FOR_EACH(line, &time->lines) {
        if (line->how == how && !rank--)
            return line;
    }
    return NULL;
}

static const char *describe_bound(const struct phase_time *time)
{
    const char *busy = format("replays keep the device busy for %s of a step (measured)",
                              as_percent(MIN(time->gpu_microseconds, time->microseconds), time->microseconds));
    enum bound bound = bound_of(time);
    return bound == BOUND_BY_DEVICE ? format("the job is bound by the device: %s", busy)
           : bound == BOUND_BY_HOST ? format("the job is bound by the host: %s", busy)
                                    : format("%s, but most kernels run outside them and are not timed", busy);
}

/* The time of eager kernels is the most that a capture could still save. */
string_list remarks_on_phase_time(const struct process *process, const struct phase_time *time)
{
    string_list remarks = {0};
    if (!time->steps)
        return remarks;
    for (const struct slow_step *slow = time->slowest; slow < time->slowest + SLOWEST_STEPS; slow++)
        if (slow->step && (slow == time->slowest || slow->microseconds >= 2 * time->median))
            PUSH(&remarks, format("%s: step %s took %s; its longest stretch was %s of %s, at %s",
                                  slow == time->slowest ? "slowest" : "next", as_number(slow->step),
                                  as_duration(slow->microseconds), as_duration(slow->longest.microseconds),
                                  ways_of_spending[slow->longest.how].words,
                                  place_name(place_of_site(process, slow->longest.site))));
    const char *eager = counted(in_a_step(time, time->eager_kernels), "kernel");
    PUSH(&remarks, !time->launches ? format("a step has %s, and no graph", eager)
                                   : format("a mean step has %s outside graphs and %s inside; replays in a step: %.3g",
                                            eager, as_number(in_a_step(time, time->graph_kernels)),
                                            (double)time->launches / (double)time->steps));
    PUSH(&remarks, format("%sgraphs could save at most %s of a step, or %s (estimated)", time->launches ? "more " : "",
                          as_duration(in_a_step(time, time->by_way[SPENT_EAGER])),
                          as_percent(time->by_way[SPENT_EAGER], time->microseconds)));
    if (time->gpu_microseconds)
        PUSH(&remarks, describe_bound(time));
    return remarks;
}
