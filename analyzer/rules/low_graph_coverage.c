#include "gate/gate.h"

#include "analysis/trend.h"
#include "support/words.h"

enum { STEPS_NEEDED = 3, MOST_PLACES = 3, LEAST_PERCENT_LISTED = 10 };

struct share {
    struct place place;
    uint64_t weight;
};

static struct kernel_counts steady_counts(const struct process *process)
{
    const struct kernel_counts *first = &process->steady.first, *last = &process->steady.last;
    if (!process->steady.begun)
        return (struct kernel_counts){0};
    return (struct kernel_counts){last->step - first->step, last->in_graphs - first->in_graphs,
                                  last->eager - first->eager};
}

static bool has_low_coverage(const struct process *process)
{
    FOR_EACH(group, &process->history.groups) {
        if (trend_of(process, *group) == TREND_ONGOING)
            return false; /* it has no steady state */
    }
    FOR_EACH(recording, &process->history.recordings) {
        if (!(*recording)->body)
            return false;
    }
    struct kernel_counts counts = steady_counts(process);
    return process->launches && counts.step >= STEPS_NEEDED && counts.eager > counts.in_graphs;
}

static int by_weight(const void *a, const void *b)
{
    return ORDER(((const struct share *)b)->weight, ((const struct share *)a)->weight);
}

static void tell_eager_lines(struct finding *finding, const struct process *process)
{
    VECTOR(struct share) shares = {0};
    uint64_t total = 0;
    FOR_EACH(weight, &process->steady.eager_by_frame) {
        if (!*weight)
            continue;
        struct place place = own_place(process, weight - process->steady.eager_by_frame.items, 0);
        size_t at = 0;
        while (at < shares.count && !same_place(shares.items[at].place, place))
            at++;
        EXTEND(&shares, at + 1);
        shares.items[at] = (struct share){place, shares.items[at].weight + *weight};
        total += *weight;
    }
    SORT(&shares, by_weight);
    for (size_t i = 0; i < MIN(shares.count, MOST_PLACES); i++)
        if (100 * shares.items[i].weight >= LEAST_PERCENT_LISTED * total)
            finding_line(finding, i ? "" : "eager", "about %3s at %s", as_percent(shares.items[i].weight, total),
                         finding_cite(finding, "eager", process, shares.items[i].place));
    RELEASE(&shares);
}

void check_low_graph_coverage(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    struct finding *finding = NULL;
    FOR_EACH(process, &job->processes) {
        if (!has_low_coverage(*process))
            continue;
        finding = finding ? finding : finding_add(findings, RULE_low_graph_coverage, NULL);
        finding_include(finding, *process);
    }
    if (!finding)
        return;
    const struct process *process = finding->processes.items[0];
    struct kernel_counts counts = steady_counts(process);
    uint64_t in_graphs = rounded_ratio(counts.in_graphs, counts.step), eager = rounded_ratio(counts.eager, counts.step);
    finding->headline = format("graphs run %s of the kernels in a steady step",
                               as_percent(counts.in_graphs, counts.in_graphs + counts.eager));
    finding_figure(finding, "graph_kernels_per_step", in_graphs);
    finding_figure(finding, "eager_kernels_per_step", eager);
    finding_line(finding, "in", "%s: %s a step in graphs, and %s launched one by one",
                 name_processes(&finding->processes), counted(in_graphs, "kernel"), as_number(eager));
    tell_eager_lines(finding, process);
    finding_line(finding, "help", "move the work of those lines into the compiled or captured region");
}
