#include "family.h"

static const char failure_key[] = "parent.failure";

static bool descends_from(const struct process *worker, const struct process *helper)
{
    return process_property(worker, format(TRACE_ANCESTOR_KEY, helper->trace.header.pid)) &&
           !strcmp(process_property(worker, "host") ?: "", process_property(helper, "host") ?: "") &&
           worker->trace.header.start_us <= process_end(helper);
}

/* In a container every run has the same ids. A parent's trace says when it started, which is before its workers. */
static bool started_before(const struct process *helper, const struct process *worker)
{
    return strtoull(process_property(helper, "started") ?: "0", NULL, 10) <= worker->trace.header.start_us;
}

static void note_parent(struct process *worker, const struct process *parent)
{
    const struct trace_header *header = &parent->trace.header;
    if (!descends_from(worker, parent) || !started_before(parent, worker))
        return;
    if (!header->exit_status)
        worker->is_shutting_down |= process_property(parent, format(TRACE_ENDED_KEY, worker->trace.header.pid)) != NULL;
    else if (!process_property(worker, failure_key))
        PUSH(&worker->properties, (struct property){failure_key, format("its parent, process %u, exited with status %u",
                                                                        header->pid, header->exit_status)});
}

static bool has_property_like(const struct process *process, const char *prefix)
{
    FOR_EACH(property, &process->properties) {
        if (starts_with(property->key, prefix))
            return true;
    }
    return false;
}

void note_parents(const process_list *processes)
{
    FOR_EACH(entry, processes) {
        const struct process *parent = *entry;
        bool tells = parent->trace.header.exit_status ? !parent->used_device : has_property_like(parent, "ended.");
        for (size_t i = 0; tells && parent->trace.header.ending == ENDING_EXIT && i < processes->count; i++)
            note_parent(processes->items[i], parent);
    }
}

bool has_failed_parent(const struct process *worker)
{
    return process_property(worker, failure_key);
}

/* multiprocessing waits for its workers, so one that outlives its parent shows that the parent did not exit. */
const char *describe_failed_parent(const struct process *worker)
{
    bool is_orphan = worker->is_worker && process_property(worker, "parent.gone");
    return process_property(worker, failure_key)
               ?: is_orphan ? "its parent was gone before it, so a signal killed that"
                            : NULL;
}
