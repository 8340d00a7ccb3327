#include "findings/rule.h"

#include "analysis/outliers.h"

/* The first is for memory, and the second for recordings and for long waits. */
JSON_FIGURE(BYTES, "value", BYTES);
JSON_FIGURE(PEERS_BYTES, "peers_value", BYTES);
JSON_FIGURE(COUNT, "value", COUNT);
JSON_FIGURE(PEERS_COUNT, "peers_value", COUNT);
TEXT_FIGURE(PEERS, "peers", COUNT);
TEXT_FIGURE(WAITS, "waits", COUNT);

/* A loop or a leak in one rank makes it larger and slower, and has a finding of its own. */
static bool is_explained(const struct process *process, const finding_list *findings)
{
    FOR_EACH(entry, findings) {
        const struct finding *finding = *entry;
        bool explains = finding->rule == RULE_unbounded_rerecord || finding->rule == RULE_slow_settling ||
                        finding->rule == RULE_memory_growth || finding->rule == RULE_pool_growth ||
                        (finding->rule == RULE_out_of_memory && finding->severity == SEVERITY_ERROR);
        if (explains && concerns(finding, process))
            return true;
    }
    return false;
}

static struct finding *report_outlier(const struct search *search, const struct standing_among_peers *worst,
                                      enum measure measure)
{
    struct finding *finding = report(search, worst->process, (struct sighting){.cause = measure_names[measure]});
    const char *rank = format("%ld", MAX(worst->process->rank, 0));
    SET_FIGURE(finding, measure == MEASURE_MEMORY ? BYTES : COUNT, worst->values[measure]);
    SET_FIGURE(finding, measure == MEASURE_MEMORY ? PEERS_BYTES : PEERS_COUNT, worst->usual[measure]);
    SET_FIGURE(finding, PEERS, worst->peers);
    SET_FIGURE(finding, WAITS, worst->process->nccl.device_waits);
    if (measure == MEASURE_TIME)
        advise(finding, ADVICE_find_slow_work);
    else
        advise_with(finding, measure == MEASURE_MEMORY ? ADVICE_list_memory_of_rank : ADVICE_list_graphs_of_rank, rank);
    return finding;
}

static void find(const struct search *search)
{
    if (!search->job->communicators.count)
        return;
    standing_list standings = compare_with_peers(search->job);
    struct finding *finding = NULL;
    for (enum measure measure = 0; measure < MEASURE_COUNT && !finding; measure++) {
        FOR_EACH(standing, &standings) {
            if (!standing->is_outlier[measure] || is_explained(standing->process, search->others))
                continue;
            finding = finding ?: report_outlier(search, standing, measure);
            PUSH(&finding->processes, standing->process);
        }
    }
    RELEASE(&standings);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const char *name = process_name(finding->speaker);
    say(wording, "in", "%s, among %s that make the same NCCL calls; %s is on %s", who(finding),
        COUNTED(finding, PEERS, "rank"), name, process_property(finding->speaker, "host") ?: "an unknown host");
    if (has_cause(finding, measure_names[MEASURE_MEMORY])) {
        wording->headline = format("%s holds %s in a usual step, and its peers %s", name, SPELLED(finding, BYTES),
                                   SPELLED(finding, PEERS_BYTES));
    } else if (has_cause(finding, measure_names[MEASURE_RECORDINGS])) {
        wording->headline = format("%s made %s, and its peers %s; they all wait while it records", name,
                                   COUNTED(finding, COUNT, "recording"), SPELLED(finding, PEERS_COUNT));
    } else {
        wording->headline = format("%s keeps its peers waiting", name);
        say(wording, "waits", "of %s synchronisations after a collective, %s took over %s in its peers, and %s in it",
            SPELLED(finding, WAITS), SPELLED(finding, PEERS_COUNT), as_duration(LONG_DEVICE_WAIT),
            SPELLED(finding, COUNT));
    }
}

const struct rule_code rank_imbalance_rule = {.find_in_job = find, .word = word};
