#include "analysis/hangs.h"

#include "support/words.h"

static void report(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct wait *wait = finding->subject;
    const struct member *member = process->nccl.members.items[wait->member - 1];
    const struct call *call = &member->held_call;
    uint64_t waited = process_lifetime(process) - wait->since;
    finding->headline = format("%s never returns, because a graph that captured the communicator is alive", wait->call);
    finding_line(finding, "in", "%s: blocked for %s, at", name_processes(&finding->processes), as_duration(waited));
    finding_point_to(finding, "cause", process, wait->site.stack, wait->site.context);
    finding_line(finding, "held", "by %s; %s was captured at",
                 member->holders > 1 ? format("%s graphs and executables", as_number(member->holders)) : "one graph",
                 call->name);
    finding_point_to(finding, "captured", process, call->site.stack, call->site.context);
    finding_figure(finding, "holders", member->holders);
    finding_figure(finding, "waited_microseconds", waited);
    if (!process_property(process, "torch")) {
        finding_line(finding, "help", "first destroy each such executable, and also the graph that it was made from");
        return;
    }
    finding_line(finding, "help", "first delete each such graph (del graph, or graph.reset());");
    finding_line(finding, "", "under torch.compile, first call torch.compiler.reset() and gc.collect()");
}

void check_graph_outlives_communicator(const struct job *job, const struct policy *policy, finding_list *findings)
{
    if (has_finding(findings, RULE_collective_mismatch))
        return;
    struct hang hang = find_hang(job, policy);
    size_t first = findings->count;
    FOR_EACH(entry, &job->processes) {
        /* Closing waits first for calls that are under way, and then for the graphs. */
        const struct wait *wait = wait_for_graphs(*entry);
        if (wait && !is_ahead(&hang, *entry))
            finding_at(findings, RULE_graph_outlives_communicator, *entry, place_of_site(*entry, wait->site), wait);
    }
    while (first < findings->count)
        report(findings->items[first++]);
    release_hang(&hang);
}
