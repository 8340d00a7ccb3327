#include "step_log.h"

enum { MOST_ENDS = 4096 };

struct habit *step_log_note(struct step_log *log, enum habit_kind kind, struct site site, uint64_t step, uint64_t count)
{
    struct habit *habit = TABLE_ENSURE(log->habits, site_key(site, kind));
    habit->kind = kind;
    habit->site = site;
    habit->count += count;
    habit->steps += habit->last_step != step;
    habit->last_step = step;
    return habit;
}

static void note_graph_use(struct step_log *log, struct work_so_far now)
{
    struct graph_usage *use = &log->use;
    uint64_t in_graphs = now.graph_kernels - log->at_last_end.graph_kernels;
    uint64_t eager = now.eager_kernels - MIN(now.eager_kernels, log->at_last_end.eager_kernels);
    bool follows_graphs = log->at_last_end.launches, has_launched = now.launches != log->at_last_end.launches;
    log->at_last_end = now;
    if (!follows_graphs)
        return;
    if (!has_launched) {
        log->later_eager_steps += eager > 0;
        log->later_kernels += eager;
        return;
    }
    bool is_quiet = 2 * eager < in_graphs;
    use->graphed_steps++;
    use->graph_kernels += in_graphs;
    use->quiet_steps += is_quiet;
    use->eager_steps += log->later_eager_steps;
    use->kernels_of_the_rest += log->later_kernels + (is_quiet ? 0 : eager);
    log->later_eager_steps = log->later_kernels = 0;
}

void step_log_end_step(struct step_log *log, uint64_t time, struct work_so_far work)
{
    note_graph_use(log, work);
    log->stride = log->stride ?: 1;
    if (++log->steps % log->stride)
        return;
    PUSH(&log->ends, time);
    if (log->ends.count < MOST_ENDS)
        return;
    for (size_t i = 0; i < MOST_ENDS / 2; i++)
        log->ends.items[i] = log->ends.items[2 * i + 1];
    log->ends.count /= 2;
    log->stride *= 2;
}

static int by_size(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t step_log_usual_time(const struct step_log *log)
{
    number_list times = {0};
    for (size_t i = log->ends.count / 2 + 1; i < log->ends.count; i++)
        PUSH(&times, log->ends.items[i] - log->ends.items[i - 1]);
    SORT(&times, by_size);
    uint64_t median = times.count ? MAX(times.items[times.count / 2] / log->stride, 1) : 0;
    RELEASE(&times);
    return median;
}

uint64_t step_log_step_at(const struct step_log *log, uint64_t time)
{
    size_t low = 0;
    for (size_t high = log->ends.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (log->ends.items[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low * log->stride + 1;
}
