#include "markers.h"

#include "support/words.h"

enum { MOST_OF_A_RULE = 20 };

struct markers markers_for(const struct process *process, const struct outcome *outcome)
{
    struct markers markers = {0};
    FOR_EACH(finding, &outcome->findings) {
        FOR_EACH(member, &(*finding)->processes) {
            markers.reported[(*finding)->rule] |= *member == process;
        }
    }
    /* A fault that another finding explains has none of its own. */
    markers.reported[RULE_device_fault] = true;
    return markers;
}

/* `tally` is any figure of the model that changes with each case of the rule. */
static bool is_new(struct markers *markers, enum rule_id rule, uint64_t tally)
{
    if (markers->seen[rule] == tally)
        return false;
    markers->seen[rule] = tally;
    return markers->reported[rule];
}

/* Of many, the first ones and the latest are kept. */
static void add(struct markers *markers, const struct loader *loader, enum rule_id rule, const char *text,
                struct site site)
{
    struct marker marker = {loader->time, rules[rule].name, text, site};
    if (markers->listed[rule]++ < MOST_OF_A_RULE) {
        PUSH(&markers->list, marker);
        return;
    }
    struct marker *latest = &LAST(&markers->list);
    while (latest->name != marker.name)
        latest--;
    *latest = marker;
}

static void follow_captures(struct markers *markers, const struct loader *loader)
{
    const struct failures *failures = &loader->process->failures;
    if (is_new(markers, RULE_broken_capture, failures->broken_captures.count)) {
        const struct broken_capture *capture = &LAST(&failures->broken_captures);
        const struct failed_call *first = &capture->first;
        add(markers, loader, RULE_broken_capture,
            first->call ? format("%s failed during a capture", first->call) : "a capture failed",
            first->call ? first->site : capture->began);
    }
    if (is_new(markers, RULE_uncaptured_work, failures->stray_work.count))
        add(markers, loader, RULE_uncaptured_work, "work missed a capture", LAST(&failures->stray_work).site);
    if (is_new(markers, RULE_pageable_copy, failures->pageable_copies.count))
        add(markers, loader, RULE_pageable_copy, "a copy of pageable memory was captured",
            LAST(&failures->pageable_copies).site);
}

void markers_follow(struct markers *markers, const struct loader *loader)
{
    const struct process *process = loader->process;
    const struct fault *fault = &process->failures.fault;
    const struct out_of_memory *out_of_memory = &process->out_of_memory;
    follow_captures(markers, loader);
    if (is_new(markers, RULE_stale_address, HASH_COUNT(process->address_checks.stale))) {
        const struct stale_use *use = process->address_checks.stale;
        while (use->hh.next)
            use = use->hh.next;
        add(markers, loader, RULE_stale_address, "a replay used memory that had been freed", use->history.replayed);
    }
    if (is_new(markers, RULE_out_of_memory, out_of_memory->failures))
        add(markers, loader, RULE_out_of_memory,
            out_of_memory->request.size ? format("no room for %s", as_bytes(out_of_memory->request.size))
                                        : "no room for a graph",
            (struct site){out_of_memory->request.stack, out_of_memory->request.context});
    if (is_new(markers, RULE_device_fault, fault->position))
        add(markers, loader, RULE_device_fault, format("%s: %s", fault->call.call, fault->description),
            fault->call.site);
}

static void add_waits(struct markers *markers, const struct process *process)
{
    static const enum rule_id hangs[] = {RULE_collective_mismatch, RULE_graph_outlives_communicator,
                                         RULE_collective_stall};
    const enum rule_id *rule = hangs;
    while (rule < hangs + COUNT_OF(hangs) && !markers->reported[*rule])
        rule++;
    for (size_t i = 0; rule < hangs + COUNT_OF(hangs) && i < MIN(process->nccl.waits.count, MOST_OF_A_RULE); i++) {
        const struct wait *wait = &process->nccl.waits.items[i];
        PUSH(&markers->list,
             (struct marker){wait->since, rules[*rule].name, format("%s never returned", wait->call), wait->site});
    }
}

void markers_finish(struct markers *markers, const struct process *process)
{
    add_waits(markers, process);
    const struct trace_header *header = &process->trace.header;
    if (!process_died(process))
        return;
    bool exited = header->ending == ENDING_EXIT;
    PUSH(&markers->list,
         (struct marker){.time = process->duration,
                         .name = exited ? format("exit %u", header->exit_status) : "killed",
                         .text = exited ? "the process failed" : "the last record of a process that was killed"});
}
