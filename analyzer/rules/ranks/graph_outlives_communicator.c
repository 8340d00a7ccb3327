#include "findings/rule.h"

#include "evidence/hang_evidence.h"

JSON_FIGURE(HOLDERS, "holders", COUNT);
SUBJECT(CLOSING_CALL, "closing-call", "cause");
SUBJECT(CAPTURED_CALL, "captured-call", "captured");

static void find(const struct search *search)
{
    if (has_finding(search->others, RULE_collective_mismatch))
        return;
    struct hang hang = find_hang(search->job, search->policy->stall_after);
    FOR_EACH(process, &search->job->processes) {
        /* Closing waits first for calls that are under way, and then for the graphs. */
        const struct wait *wait = wait_for_graphs(*process);
        if (wait && !is_ahead(&hang, *process))
            report(search, *process,
                   (struct sighting){.key = place_key(place_of_site(*process, wait->site)), .evidence = wait});
    }
    release_hang(&hang);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct process *process = finding->speaker;
    const struct wait *wait = finding->evidence;
    const struct member *member = process->nccl.members.items[wait->member - 1];
    SET_FIGURE(finding, HOLDERS, member->holders);
    SET_FIGURE(finding, WAITED, process_lifetime(process) - wait->since);
    add_site(finding, CLOSING_CALL, process, wait->site)->name = wait->call;
    add_site(finding, CAPTURED_CALL, process, member->held_call.site)->name = member->held_call.name;
    advise(finding, process_property(process, "torch") ? ADVICE_delete_graphs_first : ADVICE_destroy_graphs_first);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *closing = subject_of(finding, CLOSING_CALL), *captured = subject_of(finding, CAPTURED_CALL);
    wording->headline =
        format("%s never returns, because a graph that captured the communicator is alive", closing->name);
    say(wording, "in", "%s: blocked for %s, at", who(finding), SPELLED(finding, WAITED));
    say_site(wording, closing);
    say(wording, "held", "by %s; %s was captured at",
        FIGURE(finding, HOLDERS) > 1 ? format("%s graphs and executables", SPELLED(finding, HOLDERS)) : "one graph",
        captured->name);
    say_site(wording, captured);
}

const struct rule_code graph_outlives_communicator_rule = {.find_in_job = find, .explain = explain, .word = word};
