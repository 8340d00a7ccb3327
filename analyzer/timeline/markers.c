#include "markers.h"

#include "support/words.h"

enum { MOST_OF_A_RULE = 20 };

struct incidents incidents_for(const struct process *process, const struct outcome *outcome)
{
    struct incidents incidents = {0};
    FOR_EACH(finding, &outcome->findings) {
        FOR_EACH(member, &(*finding)->processes) {
            incidents.reported[(*finding)->rule] |= *member == process;
        }
    }
    /* A fault that another finding explains has none of its own. */
    incidents.reported[RULE_device_fault] = true;
    return incidents;
}

/* `tally` is any figure of the model that changes with each case of the rule. */
static bool is_new(struct incidents *incidents, enum rule_id rule, uint64_t tally)
{
    if (incidents->seen[rule] == tally)
        return false;
    incidents->seen[rule] = tally;
    return incidents->reported[rule];
}

/* Of many, the first ones and the latest are kept. */
static void add(struct incidents *incidents, const struct replay *replay, enum rule_id rule, const char *text,
                struct site site)
{
    struct incident incident = {replay->time, rules[rule].name, text, site};
    if (incidents->listed[rule]++ < MOST_OF_A_RULE) {
        PUSH(&incidents->list, incident);
        return;
    }
    struct incident *latest = &LAST(&incidents->list);
    while (latest->name != incident.name)
        latest--;
    *latest = incident;
}

static void follow_captures(struct incidents *incidents, const struct replay *replay)
{
    const struct mishaps *mishaps = &replay->process->mishaps;
    if (is_new(incidents, RULE_broken_capture, mishaps->broken_captures.count)) {
        const struct broken_capture *capture = &LAST(&mishaps->broken_captures);
        const struct failed_call *first = &capture->first;
        add(incidents, replay, RULE_broken_capture,
            first->call ? format("%s failed during a capture", first->call) : "a capture failed",
            first->call ? first->site : capture->began);
    }
    if (is_new(incidents, RULE_uncaptured_work, mishaps->stray_work.count))
        add(incidents, replay, RULE_uncaptured_work, "work missed a capture", LAST(&mishaps->stray_work).site);
    if (is_new(incidents, RULE_pageable_copy, mishaps->pageable_copies.count))
        add(incidents, replay, RULE_pageable_copy, "a copy of pageable memory was captured",
            LAST(&mishaps->pageable_copies).site);
}

void incidents_follow(struct incidents *incidents, const struct replay *replay)
{
    const struct process *process = replay->process;
    const struct fault *fault = &process->mishaps.fault;
    const struct shortage *shortage = &process->shortage;
    follow_captures(incidents, replay);
    if (is_new(incidents, RULE_stale_address, HASH_COUNT(process->holds.stale))) {
        const struct stale_use *use = process->holds.stale;
        while (use->hh.next)
            use = use->hh.next;
        add(incidents, replay, RULE_stale_address, "a replay used memory that had been freed", use->story.replayed);
    }
    if (is_new(incidents, RULE_out_of_memory, shortage->failures))
        add(incidents, replay, RULE_out_of_memory,
            shortage->request.size ? format("no room for %s", as_bytes(shortage->request.size)) : "no room for a graph",
            (struct site){shortage->request.stack, shortage->request.context});
    if (is_new(incidents, RULE_device_fault, fault->position))
        add(incidents, replay, RULE_device_fault, format("%s: %s", fault->call.call, fault->description),
            fault->call.site);
}

static void add_waits(struct incidents *incidents, const struct process *process)
{
    static const enum rule_id hangs[] = {RULE_collective_mismatch, RULE_graph_outlives_communicator,
                                         RULE_collective_stall};
    const enum rule_id *rule = hangs;
    while (rule < hangs + COUNT_OF(hangs) && !incidents->reported[*rule])
        rule++;
    for (size_t i = 0; rule < hangs + COUNT_OF(hangs) && i < MIN(process->nccl.waits.count, MOST_OF_A_RULE); i++) {
        const struct wait *wait = &process->nccl.waits.items[i];
        PUSH(&incidents->list,
             (struct incident){wait->since, rules[*rule].name, format("%s never returned", wait->call), wait->site});
    }
}

void incidents_finish(struct incidents *incidents, const struct process *process)
{
    add_waits(incidents, process);
    const struct trace_header *header = &process->trace.header;
    if (!process_died(process))
        return;
    bool exited = header->ending == ENDING_EXIT;
    PUSH(&incidents->list,
         (struct incident){.time = process->duration,
                           .name = exited ? format("exit %u", header->exit_status) : "killed",
                           .text = exited ? "the process failed" : "the last record of a process that was killed"});
}
