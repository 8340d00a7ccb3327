#include "gate/gate.h"

#include "analysis/gpu_time_text.h"
#include "evidence/split_buffers.h"
#include "evidence/stale_evidence.h"
#include "load/second_pass.h"
#include "support/words.h"

enum {
    MOST_LAUNCHES = 3,
    MOST_KERNELS = 4,
    MOST_SUSPECTS = 3,
    MOST_LOG_LINES = 2,
    LOG_WIDTH = 110,
    MOST_IN_FOCUS = 256
};

static bool is_unexplained(const struct process *process)
{
    for (const struct stale_use *use = process->address_checks.stale; use; use = use->hh.next)
        if (explains_fault(process, use))
            return false;
    return process->failures.fault.call.call;
}

static int by_latest_launch(const void *a, const void *b)
{
    return ORDER((*(const struct recording *const *)b)->last_launch.position,
                 (*(const struct recording *const *)a)->last_launch.position);
}

static void tell_unfinished(struct finding *finding, const struct process *process, struct fault *fault)
{
    SORT(&fault->unfinished, by_latest_launch);
    finding_line(finding, "since", "the last %s, latest first: %s, and %s outside graphs",
                 process->history.gpu.was_on ? "work known to have finished" : "synchronisation that succeeded",
                 counted(fault->unfinished.count, "graph"), fault->recent_kernels.count ? "kernels" : "no kernel");
    for (size_t i = 0; i < MIN(fault->unfinished.count, MOST_LAUNCHES); i++) {
        const struct recording *recording = fault->unfinished.items[i];
        struct place place = own_place(process, recording->last_launch.stack, recording->context);
        finding_line(finding, "", "  recording %s (%s), replayed at %s", as_number(recording->id),
                     counted(recording->body ? recording->body->kernel_count : 0, "kernel"),
                     finding_cite(finding, "replayed", process, place));
    }
    for (size_t back = 1; back <= MIN(fault->recent_kernels.count, MOST_KERNELS); back++)
        finding_line(finding, "", "  kernel %s", fault->recent_kernels.items[fault->recent_kernels.count - back]);
}

static int by_suspicion(const void *a, const void *b)
{
    const struct stale_use *left = *(const struct stale_use *const *)a, *right = *(const struct stale_use *const *)b;
    return ORDER(right->staleness, left->staleness)
               ?: ORDER(right->history.trust, left->history.trust) ?: ORDER(left->history.position, right->history.position);
}

/* Words in structs prove nothing alone, but after a real fault a stale one in an unfinished graph is a lead. */
static void tell_suspects(struct finding *finding, const struct process *process, const struct fault *fault)
{
    size_t told = tell_split_buffer_lead(finding, process);
    number_list focus = {0};
    for (size_t i = 0; i < MIN(fault->unfinished.count, MOST_IN_FOCUS); i++)
        PUSH(&focus, fault->unfinished.items[i]->id);
    const struct process *again = focus.count ? process_in_focus(process, &focus) : process;
    RELEASE(&focus);
    VECTOR(const struct stale_use *) suspects = {0};
    for (const struct stale_use *use = again->address_checks.stale; use; use = use->hh.next)
        if (explains_fault(again, use))
            PUSH(&suspects, use);
    SORT(&suspects, by_suspicion);
    for (size_t i = 0; i < MIN(suspects.count, MOST_SUSPECTS); i++) {
        const struct address_history *history = &suspects.items[i]->history;
        finding_line(finding, told + i ? "" : "leads", "%zu. in recording %s, %s %s points to memory which %s",
                     told + i + 1, as_number(history->recording->id), describe_holder(history),
                     history->may_not_run ? "in a conditional node" : "is a struct that",
                     describe_staleness(suspects.items[i]));
        finding_line(finding, "", "   %s; allocated at %s",
                     history->may_not_run             ? "its branch may not have run"
                     : history->trust == TRUST_LIKELY ? "the kernel may well use it"
                                                      : "it may be rubbish in an unused slot",
                     place_name(place_of_site(again, history->allocated)));
        finding_line(finding, "", "   freed at %s",
                     finding_cite(finding, "freed", again, place_of_site(again, history->freed)));
    }
    if (!told && !suspects.count)
        finding_line(finding, "leads", "%s; suspect an index out of range in the latest work above",
                     fault->unfinished.count ? "no address that those graphs hold is stale" : "no graph was running");
    RELEASE(&suspects);
}

/* The driver opens each line with a time and a thread in brackets, and ends them with the level. */
static void tell_log(struct finding *finding, const char *log)
{
    string_list lines = {0};
    for (const char *at = log, *start; (start = strstr(at, "] ")); at = start + 2) {
        const char *end = strstr(start, " [");
        PUSH(&lines,
             format("%.*s", (int)MIN(end && end > start + 2 ? (size_t)(end - start - 2) : strlen(start + 2), LOG_WIDTH),
                    start + 2));
    }
    if (!lines.count && *log)
        PUSH(&lines, log + strlen(log) - MIN(strlen(log), LOG_WIDTH));
    for (size_t first = lines.count - MIN(lines.count, MOST_LOG_LINES), i = first; i < lines.count; i++)
        finding_line(finding, i == first ? "log" : "", "%s", lines.items[i]);
    RELEASE(&lines);
}

static void tell_next_step(struct finding *finding, const struct process *process)
{
    const char *command = process_property(process, "command");
    /* A rank's own command line would not start its peers. */
    command = command && process->world_size <= 1 ? command : "YOUR LAUNCH COMMAND";
    finding_line(finding, "next", "the driver gives no faulting address. To learn the kernel and the address, run");
    finding_line(finding, "", "  compute-sanitizer --tool memcheck --target-processes all %s", command);
    finding_line(finding, "", "or at full speed, and then open the dump with cuda-gdb -ex 'target cudacore FILE':");
    finding_line(finding, "",
                 "  CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 CUDA_COREDUMP_FILE=core.%%h.%%p "
                 "CUDA_COREDUMP_GENERATION_FLAGS=skip_global_memory %s",
                 command);
}

void check_device_fault(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    struct finding *finding = NULL;
    FOR_EACH(process, &job->processes) {
        if (!is_unexplained(*process))
            continue;
        finding = finding ? finding : finding_add(findings, RULE_device_fault, NULL);
        finding_include(finding, *process);
    }
    if (!finding)
        return;
    struct process *process = finding->processes.items[0];
    struct fault *fault = &process->failures.fault;
    finding->headline = format("the device faulted: %s", fault->description);
    finding_line(finding, "in", "%s%s", name_processes(&finding->processes),
                 fault->step ? format(", in step %s", as_number(fault->step)) : "");
    tell_unfinished(finding, process, fault);
    if (describe_unfinished_launches(process))
        finding_line(finding, "first", "%s", describe_unfinished_launches(process));
    tell_fault(finding, "seen", process);
    tell_suspects(finding, process, fault);
    tell_log(finding, fault->log);
    tell_next_step(finding, process);
}
