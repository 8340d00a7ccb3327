#include "gate/gate.h"

#include "support/words.h"

static void report(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct pageable_copy *copy = finding->subject;
    finding->headline =
        format("a graph copies %s %s pageable host memory", as_bytes(copy->bytes), copy->is_source ? "from" : "to");
    finding_line(finding, "in", "%s, captured at", name_processes(&finding->processes));
    finding_point_to(finding, "captured", process, copy->site.stack, copy->site.context);
    finding_line(finding, "note", "every replay %s that address again, and CUDA cannot tell if the buffer is gone",
                 copy->is_source ? "reads" : "writes");
    finding_line(finding, "help", "use pinned memory%s, and keep it alive for as long as the graph",
                 process_uses_pytorch(process) ? " (pin_memory=True)" : "");
}

void check_pageable_copy(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    size_t first = findings->count;
    FOR_EACH(process, &job->processes) {
        FOR_EACH(copy, &(*process)->failures.pageable_copies) {
            finding_at(findings, RULE_pageable_copy, *process, place_of_site(*process, copy->site), copy);
        }
    }
    while (first < findings->count)
        report(findings->items[first++]);
}
