#include "evidence/split_buffers.h"

#include "gate/gate.h"
#include "support/words.h"

#include <stdio.h>

/* NCCL registers such a buffer as if it were one allocation through 2.27, leaves it unregistered from 2.28.3, and from
 * 2.29 has new code to register its pieces. */
enum { FIRST_GUARDED = 22803, FIRST_TO_REGISTER_PIECES = 22900 };

enum hazard { HAZARD_NONE, HAZARD_SLIGHT, HAZARD_KNOWN };

static enum hazard hazard_in(const struct process *process)
{
    unsigned major, minor, patch;
    if (!process->address_checks.nccl_registers_buffers)
        return HAZARD_NONE;
    /* NOLINTNEXTLINE(cert-err34-c) */
    if (sscanf(process_property(process, "nccl") ?: "", "%3u.%2u.%2u", &major, &minor, &patch) != 3)
        return HAZARD_SLIGHT;
    unsigned version = major * 10000 + minor * 100 + patch;
    return version < FIRST_GUARDED ? HAZARD_KNOWN : version < FIRST_TO_REGISTER_PIECES ? HAZARD_NONE : HAZARD_SLIGHT;
}

static bool was_running(const struct split_buffer *split, const struct fault *fault)
{
    FOR_EACH(recording, &fault->unfinished) {
        FOR_EACH(id, &split->recordings) {
            if (*id == (*recording)->id)
                return true;
        }
    }
    return false;
}

bool tell_split_buffer_lead(struct finding *finding, const struct process *process)
{
    FOR_EACH(split, &process->nccl.split_buffers) {
        if (hazard_in(process) == HAZARD_NONE || !was_running(split, &process->failures.fault))
            continue;
        finding_line(finding, "leads", "1. a replayed %s has a buffer that spans %s (split-collective-buffer)",
                     split->call.name, counted(split->mappings, "mapping"));
        finding_line(finding, "", "   captured at %s",
                     finding_cite(finding, "cause", process, place_of_site(process, split->call.site)));
        finding_line(finding, "", "   try NCCL_GRAPH_REGISTER=0 first");
        return true;
    }
    return false;
}

static void report(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct split_buffer *split = finding->subject;
    const char *version = process_property(process, "nccl") ?: "of unknown version";
    bool known = hazard_in(process) == HAZARD_KNOWN;
    finding->severity = known ? finding->severity : SEVERITY_NOTE;
    finding->headline = format("a captured %s has a buffer of %s that spans %s", split->call.name,
                               as_bytes(split->bytes), counted(split->mappings, "mapping"));
    finding_line(finding, "in", "%s%s, captured at", name_processes(&finding->processes),
                 finding->count > 1 ? format(": %s like it", counted(finding->count, "call")) : "");
    finding_point_to(finding, "captured", process, split->call.site.stack, split->call.site.context);
    finding_line(finding, "", "the buffer was allocated at");
    finding_point_to(finding, "buffer", process, split->allocated.stack, split->allocated.context);
    finding_figure(finding, "bytes", split->bytes);
    finding_figure(finding, "mappings", split->mappings);
    if (known) {
        finding_line(finding, "risk", "NCCL %s registers it as one allocation, so a replay can make an illegal access.",
                     version);
        finding_line(finding, "", "Some algorithms never register, so this is a hazard and not a proof");
    } else {
        finding_line(finding, "risk", "small: NCCL %s has code for such buffers", version);
    }
    finding_line(finding, "help", "%sset NCCL_GRAPH_REGISTER=0%s", known ? "" : "if a replay faults, ",
                 known ? ", or use NCCL 2.28.3 or later, or turn expandable segments off" : "");
}

/* All of them have one cause and one cure, so the largest stands for the rest. */
void check_split_collective_buffer(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    struct finding *finding = NULL;
    FOR_EACH(process, &job->processes) {
        const struct split_buffer *largest = NULL;
        uint64_t count = 0;
        FOR_EACH(split, &(*process)->nccl.split_buffers) {
            count += split->recordings.count > 0;
            largest = split->recordings.count && (!largest || split->bytes > largest->bytes) ? split : largest;
        }
        if (!largest || hazard_in(*process) == HAZARD_NONE)
            continue;
        if (!finding) {
            finding = finding_add(findings, RULE_split_collective_buffer, NULL);
            finding->subject = largest;
            finding->count = count;
        }
        finding_include(finding, *process);
    }
    if (finding)
        report(finding);
}
