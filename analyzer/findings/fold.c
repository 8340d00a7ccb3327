#include "fold.h"

struct folded {
    uint64_t key;
    struct finding finding;
    struct process *lowest;
    UT_hash_handle hh;
};

/* Among equals, the lowest rank speaks. */
static bool outweighs(const struct finding *a, const struct finding *b)
{
    return (ORDER(a->weight[0], b->weight[0]) ?: ORDER(a->weight[1], b->weight[1]) ?: process_order(&b->speaker, &a->speaker)) > 0;
}

static void include(struct folded *folded, struct process *process, uint64_t serial)
{
    process_list *processes = &folded->finding.processes;
    if (!processes->count || LAST(processes) != process)
        PUSH(processes, process);
    if (!folded->lowest || process_order(&process, &folded->lowest) < 0) {
        folded->lowest = process;
        folded->finding.serial = serial;
    }
}

struct finding *fold_finding(struct finding_set *set, const struct finding *finding)
{
    struct folded *folded = TABLE_ENSURE(set->by_key, mix(mix(0, finding->rule), finding->key));
    struct finding *known = &folded->finding, before = *known;
    if (!known->speaker || outweighs(finding, known)) {
        *known = *finding;
        known->processes = before.processes;
        known->steps = before.steps;
        known->serial = before.serial;
    } else if (finding->speaker == known->speaker) {
        known->repeats += finding->repeats;
    }
    if (!finding->processes.count)
        include(folded, finding->speaker, set->offered);
    FOR_EACH(process, &finding->processes) {
        include(folded, *process, set->offered);
    }
    FOR_EACH(step, &finding->steps) {
        PUSH(&known->steps, *step);
    }
    make_set(&known->steps);
    set->offered++;
    return known;
}

static int in_order(const void *a, const void *b)
{
    const struct finding *left = *(struct finding *const *)a, *right = *(struct finding *const *)b;
    return ORDER(left->rule, right->rule) ?: ORDER(right->severity, left->severity) ?: process_order(left->processes.items, right->processes.items) ?: ORDER(left->serial, right->serial);
}

finding_list take_findings(struct finding_set *set)
{
    finding_list findings = {0};
    for (struct folded *folded = set->by_key; folded; folded = folded->hh.next) {
        order_processes(&folded->finding.processes);
        PUSH(&findings, &folded->finding);
    }
    HASH_CLEAR(hh, set->by_key);
    SORT(&findings, in_order);
    return findings;
}
