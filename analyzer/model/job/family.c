#include "family.h"

static const char failure_key[] = "parent.failure";

static uint64_t end_of(const struct process *process)
{
    return process->trace.header.start_us + process_lifetime(process);
}

static bool descends_from(const struct process *worker, const struct process *helper)
{
    return process_property(worker, format(TRACE_ANCESTOR_KEY, helper->trace.header.pid)) &&
           !strcmp(process_property(worker, "host") ?: "", process_property(helper, "host") ?: "") &&
           worker->trace.header.start_us <= end_of(helper);
}

/* In a container every run has the same ids. A parent's trace says when it started, which is before its workers. */
static bool started_before(const struct process *helper, const struct process *worker)
{
    return strtoull(process_property(helper, "started") ?: "0", NULL, 10) <= worker->trace.header.start_us;
}

void note_failed_parents(const process_list *workers, const process_list *helpers)
{
    FOR_EACH(helper, helpers) {
        const struct trace_header *header = &(*helper)->trace.header;
        for (size_t i = 0; header->ending == ENDING_EXIT && header->exit_status && i < workers->count; i++) {
            struct process *worker = workers->items[i];
            if (descends_from(worker, *helper) && started_before(*helper, worker) &&
                !process_property(worker, failure_key))
                PUSH(&worker->properties,
                     (struct property){failure_key, format("its parent, process %u, exited with status %u", header->pid,
                                                           header->exit_status)});
        }
    }
}

/* multiprocessing waits for its workers, so one that outlives its parent shows that the parent did not exit. */
const char *describe_failed_parent(const struct process *worker)
{
    bool is_orphan = worker->is_worker && process_property(worker, "parent.gone");
    return process_property(worker, failure_key)
               ?: is_orphan ? "its parent was gone before it, so a signal killed that"
                            : NULL;
}
