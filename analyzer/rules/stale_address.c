#include "gate/gate.h"

#include "evidence/stale_evidence.h"
#include "support/words.h"

struct folded {
    struct finding *finding;
    const struct process *process;
    const struct stale_use *worst;
    struct place cause;
    uint64_t addresses;
};

typedef VECTOR(struct folded) folded_list;

/* All that one line freed is one finding, told through the address that went stale in the worst way. */
static void fold(folded_list *folded, finding_list *findings, struct process *process, const struct stale_use *use)
{
    struct place cause = place_of_site(process, use->history.freed.stack ? use->history.freed : use->history.unmapped);
    struct folded *same = NULL;
    FOR_EACH(known, folded) {
        same = same_place(known->cause, cause) ? known : same;
    }
    if (!same) {
        PUSH(folded, (struct folded){finding_add(findings, RULE_stale_address, NULL), process, use, cause, 0});
        same = &LAST(folded);
    }
    if (use->staleness > same->worst->staleness ||
        (explains_fault(process, use) && !explains_fault(same->process, same->worst))) {
        same->addresses = same->process == process ? same->addresses : 0;
        same->process = process;
        same->worst = use;
    }
    if (same->process == process)
        same->addresses = MAX(same->addresses, use->addresses);
    finding_include(same->finding, process);
}

static void report(const struct folded *folded)
{
    static const char *const causes[] = {"freed", "reused", "unmapped"};
    struct finding *finding = folded->finding;
    const struct address_history *history = &folded->worst->history;
    finding->key = place_key(folded->cause);
    finding->weight[0] = explains_fault(folded->process, folded->worst);
    finding->weight[1] = folded->worst->staleness;
    finding->cause = causes[folded->worst->staleness];
    finding->headline = format("a replay uses memory that %s", describe_staleness(folded->worst));
    finding_line(finding, "in", "%s: recording %s, from step %s on%s", name_processes(&finding->processes),
                 as_number(history->recording->id), as_number(MAX(history->step, 1)),
                 folded->addresses > 1 ? format("; %s more went the same way", as_number(folded->addresses - 1)) : "");
    finding_figure(finding, "recording", history->recording->id);
    finding_figure(finding, "addresses", folded->addresses);
    tell_story(finding, folded->process, folded->worst);
    if (explains_fault(folded->process, folded->worst))
        tell_fault(finding, "fault", folded->process);
    else if (folded->worst->staleness != STALE_UNMAPPED)
        finding_line(finding, "note",
                     "CUDA reports no error for this: the replay reads or overwrites whatever is there");
    if (history->remapped)
        finding_line(finding, "help",
                     "capture the graph again after the memory is mapped, or set NCCL_GRAPH_REGISTER=0");
    else
        finding_line(finding, "help", "keep it alive for as long as the graph, and put new contents into it%s",
                     process_uses_pytorch(folded->process) ? ": kept.copy_(new)" : " with a copy");
}

void check_stale_address(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    folded_list folded = {0};
    FOR_EACH(process, &job->processes) {
        for (const struct stale_use *use = (*process)->address_checks.stale; use; use = use->hh.next)
            if (use->addresses)
                fold(&folded, findings, *process, use);
    }
    FOR_EACH(known, &folded) {
        report(known);
    }
    RELEASE(&folded);
}
