#include "findings/rule.h"

#include "analysis/trend.h"
#include "speed/habits.h"
#include "support/saturate.h"

enum { MOST_PLACES = 3 };

JSON_FIGURE(IN_GRAPHS_PER_STEP, "graph_kernels_per_step", COUNT);
JSON_FIGURE(EAGER_PER_STEP, "eager_kernels_per_step", COUNT);
TEXT_FIGURE(IN_GRAPHS, "steady_graph_kernels", COUNT);
TEXT_FIGURE(EAGER, "steady_eager_kernels", COUNT);
TEXT_FIGURE(SAMPLED, "sampled_kernels", COUNT); /* of the finding, and of each line */
SUBJECT(EAGER_LINE, "eager", "eager");

struct share {
    struct place place;
    uint32_t stack;
    uint64_t weight;
};

/* Of the kernels outside graphs, only those count that could be inside. */
static struct kernel_counts steady_counts(const struct process *process)
{
    const struct kernel_counts *first = &process->steady.first, *last = &process->steady.last;
    if (!process->steady.begun)
        return (struct kernel_counts){0};
    double sampled = 0, by_design = 0;
    FOR_EACH(weight, &process->steady.eager_by_frame) {
        sampled += *weight;
        by_design += is_eager_by_design(frame_of(&process->symbols, weight - process->steady.eager_by_frame.items))
                         ? *weight
                         : 0;
    }
    uint64_t eager = last->eager - first->eager;
    return (struct kernel_counts){last->step - first->step, last->in_graphs - first->in_graphs,
                                  by_design ? saturated(eager * (1 - by_design / sampled)) : eager};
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
    return process->launches && counts.step >= STEPS_TO_JUDGE_COVERAGE && counts.eager > counts.in_graphs;
}

static int by_weight(const void *a, const void *b)
{
    return ORDER(((const struct share *)b)->weight, ((const struct share *)a)->weight);
}

static void add_eager_lines(struct finding *finding, const struct process *process)
{
    VECTOR(struct share) shares = {0};
    uint64_t total = 0;
    FOR_EACH(weight, &process->steady.eager_by_frame) {
        uint32_t stack = weight - process->steady.eager_by_frame.items;
        if (!*weight || is_eager_by_design(frame_of(&process->symbols, stack)))
            continue;
        struct place place = place_of_stack(process, stack, 0);
        size_t at = 0;
        while (at < shares.count && !same_place(shares.items[at].place, place))
            at++;
        EXTEND(&shares, at + 1);
        shares.items[at] = (struct share){place, stack, shares.items[at].weight + *weight};
        total += *weight;
    }
    SORT(&shares, by_weight);
    SET_FIGURE(finding, SAMPLED, total);
    for (size_t i = 0; i < MIN(shares.count, MOST_PLACES); i++) {
        if (100 * shares.items[i].weight < LISTED_EAGER_PERCENT * total)
            break;
        struct subject *line = add_site(finding, EAGER_LINE, process, (struct site){shares.items[i].stack, 0});
        SET_FIGURE(line, SAMPLED, shares.items[i].weight);
    }
    RELEASE(&shares);
}

static void find(const struct search *search, struct process *process)
{
    if (has_low_coverage(process))
        report(search, process, (struct sighting){0});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    struct kernel_counts counts = steady_counts(finding->speaker);
    SET_FIGURE(finding, IN_GRAPHS_PER_STEP, rounded_ratio(counts.in_graphs, counts.step));
    SET_FIGURE(finding, EAGER_PER_STEP, rounded_ratio(counts.eager, counts.step));
    SET_FIGURE(finding, IN_GRAPHS, counts.in_graphs);
    SET_FIGURE(finding, EAGER, counts.eager);
    add_eager_lines(finding, finding->speaker);
    advise(finding, subject_of(finding, EAGER_LINE)->route.is_driven ? ADVICE_log_graph_breaks : ADVICE_capture_more);
}

static void word(const struct finding *finding, struct wording *wording)
{
    uint64_t in_graphs = FIGURE(finding, IN_GRAPHS);
    wording->headline = format("graphs run %s of the kernels in a steady step",
                               as_percent(in_graphs, in_graphs + FIGURE(finding, EAGER)));
    say(wording, "in", "%s: %s a step in graphs, and %s launched one by one", who(finding),
        COUNTED(finding, IN_GRAPHS_PER_STEP, "kernel"), SPELLED(finding, EAGER_PER_STEP));
    FOR_EACH_SUBJECT(line, finding) {
        say(wording, line == subject_of(finding, EAGER_LINE) ? "eager" : "", "about %3s at %s",
            as_percent(FIGURE(line, SAMPLED), FIGURE(finding, SAMPLED)), cite(line));
        say_deeper_lines(wording, line);
    }
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    return (other->rule == RULE_graph_skipped || other->rule == RULE_recompile || other->rule == RULE_eager_fallback) &&
           concerns(other, finding->speaker);
}

const struct rule_code low_graph_coverage_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
