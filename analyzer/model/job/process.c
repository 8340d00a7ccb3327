#include "process.h"

#include "support/words.h"

const char *process_property(const struct process *process, const char *key)
{
    FOR_EACH(property, &process->properties) {
        if (!strcmp(property->key, key))
            return property->value;
    }
    return NULL;
}

const char *process_name(const struct process *process)
{
    return process->rank >= 0 ? format("rank %ld", process->rank) : format("process %u", process->trace.header.pid);
}

const char *name_processes(const process_list *processes)
{
    number_list ranks = {0};
    FOR_EACH(process, processes) {
        if ((*process)->rank >= 0)
            PUSH(&ranks, (*process)->rank);
    }
    make_set(&ranks);
    const char *name = processes->count == 1             ? process_name(processes->items[0])
                       : ranks.count == processes->count ? as_ranges("rank", &ranks, 6)
                                                         : counted(processes->count, "process");
    RELEASE(&ranks);
    return name;
}

int process_order(const void *a, const void *b)
{
    const struct process *left = *(struct process *const *)a, *right = *(struct process *const *)b;
    return ORDER((unsigned long)left->rank, (unsigned long)right->rank)
               ?: ORDER(left->trace.header.start_us, right->trace.header.start_us)
                  ?: ORDER(left->trace.header.pid, right->trace.header.pid) ?: ORDER(left, right);
}

void order_processes(process_list *processes)
{
    SORT(processes, process_order);
    size_t count = 0;
    FOR_EACH(process, processes) {
        if (!count || processes->items[count - 1] != *process)
            processes->items[count++] = *process;
    }
    processes->count = count;
}
