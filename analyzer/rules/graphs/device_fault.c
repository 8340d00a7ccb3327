#include "findings/rule.h"

#include "analysis/gpu_time_text.h"
#include "analysis/split_buffers.h"
#include "evidence/stale_evidence.h"
#include "load/second_pass.h"

enum {
    MOST_LAUNCHES = 3,
    MOST_KERNELS = 4,
    MOST_SUSPECTS = 3,
    MOST_LOG_LINES = 2,
    LOG_WIDTH = 110,
    MOST_IN_FOCUS = 256
};

TEXT_FIGURE(STEP, "step", COUNT);
TEXT_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(UNFINISHED_GRAPHS, "unfinished_graphs", COUNT);
TEXT_FIGURE(HAS_GPU_TIME, "has_gpu_time", FLAG);
SUBJECT(GRAPH, "unfinished-graph", "replayed");
TEXT_FIGURE(KERNELS, "kernels", COUNT);
SUBJECT(KERNEL, "unfinished-kernel", "");
SUBJECT(OLDEST_LAUNCH, "oldest-unfinished-launch", "");
TEXT_FIGURE(LATER_LAUNCHES, "later_launches", COUNT);
SUBJECT(SPLIT_BUFFER, "split-buffer", "cause");
TEXT_FIGURE(MAPPINGS, "mappings", COUNT);
SUBJECT(STALE_WORD, "stale-word", ""); /* its place is the allocation's, and the free follows it */
TEXT_FIGURE(MAY_NOT_RUN, "may_not_run", FLAG);
TEXT_FIGURE(IS_CERTAIN, "is_certain", FLAG);
TEXT_FIGURE(IS_LIKELY, "is_likely", FLAG);
SUBJECT(FREED, "freed", "freed");
SUBJECT(LOG_LINE, "log-line", "");

static bool has_stale_cause(const struct process *process)
{
    for (const struct stale_use *use = process->address_checks.stale; use; use = use->hh.next)
        if (explains_fault(process, use))
            return true;
    return false;
}

/* Faults that a stale address explains fold apart from the rest, and are reported only if that is ignored. */
static void find(const struct search *search, struct process *process)
{
    if (process->failures.fault.call.call)
        report(search, process, (struct sighting){.key = has_stale_cause(process)});
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    return finding->key && other->rule == RULE_stale_address && name_fault(other) && concerns(other, finding->speaker);
}

static int by_latest_launch(const void *a, const void *b)
{
    return ORDER((*(const struct recording *const *)b)->last_launch.position,
                 (*(const struct recording *const *)a)->last_launch.position);
}

static void add_unfinished(struct finding *finding, struct fault *fault)
{
    const struct process *process = finding->speaker;
    SORT(&fault->unfinished, by_latest_launch);
    SET_FIGURE(finding, UNFINISHED_GRAPHS, fault->unfinished.count);
    SET_FIGURE(finding, HAS_GPU_TIME, process->history.gpu.was_on);
    for (size_t i = 0; i < MIN(fault->unfinished.count, MOST_LAUNCHES); i++) {
        const struct recording *recording = fault->unfinished.items[i];
        struct subject *graph =
            add_site(finding, GRAPH, process, (struct site){recording->last_launch.stack, recording->context});
        SET_FIGURE(graph, RECORDING, recording->id);
        SET_FIGURE(graph, KERNELS, recording->body ? recording->body->kernel_count : 0);
    }
    for (size_t back = 1; back <= MIN(fault->recent_kernels.count, MOST_KERNELS); back++)
        add_subject(finding, KERNEL, fault->recent_kernels.items[fault->recent_kernels.count - back]);
    const struct gpu_launch *launch = first_unfinished_launch(process);
    if (!launch)
        return;
    struct subject *oldest =
        add_site(finding, OLDEST_LAUNCH, process, (struct site){launch->stack, launch->recording->context});
    SET_FIGURE(oldest, RECORDING, launch->recording->id);
    SET_FIGURE(oldest, STEP, launch->step);
    SET_FIGURE(oldest, LATER_LAUNCHES, process->history.gpu.unfinished.count - 1);
}

static void add_split_buffer(struct finding *finding)
{
    const struct split_buffer *split = split_buffer_at_fault(finding->speaker);
    if (!split)
        return;
    struct subject *lead = add_site(finding, SPLIT_BUFFER, finding->speaker, split->call.site);
    lead->name = split->call.name;
    SET_FIGURE(lead, MAPPINGS, split->mappings);
}

static int by_suspicion(const void *a, const void *b)
{
    const struct stale_use *left = *(const struct stale_use *const *)a, *right = *(const struct stale_use *const *)b;
    return ORDER(right->staleness, left->staleness)
               ?: ORDER(right->history.trust, left->history.trust) ?: ORDER(left->history.position, right->history.position);
}

/* Words in structs prove nothing alone, but after a real fault a stale one in an unfinished graph is a lead. */
static void add_stale_words(struct finding *finding, const struct fault *fault)
{
    const struct process *process = finding->speaker;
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
        struct subject *lead = add_site(finding, STALE_WORD, again, history->allocated);
        describe_stale_use(lead, suspects.items[i]);
        SET_FIGURE(lead, RECORDING, history->recording->id);
        SET_FIGURE(lead, MAY_NOT_RUN, history->may_not_run);
        SET_FIGURE(lead, IS_CERTAIN, history->trust == TRUST_CERTAIN);
        SET_FIGURE(lead, IS_LIKELY, history->trust >= TRUST_LIKELY);
        add_site(finding, FREED, again, history->freed);
    }
    RELEASE(&suspects);
}

/* The driver opens each line with a time and a thread in brackets, and ends them with the level. */
static void add_log(struct finding *finding, const char *log)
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
    for (size_t i = lines.count - MIN(lines.count, MOST_LOG_LINES); i < lines.count; i++)
        add_subject(finding, LOG_LINE, lines.items[i]);
    RELEASE(&lines);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    struct process *process = finding->speaker;
    struct fault *fault = &process->failures.fault;
    SET_FIGURE(finding, STEP, fault->step);
    add_unfinished(finding, fault);
    add_fault(finding);
    add_split_buffer(finding);
    add_stale_words(finding, fault);
    add_log(finding, fault->log);
    /* A rank's own command line would not start its peers. */
    const char *command = process->world_size <= 1 ? process_property(process, "command") : NULL;
    advise_with(finding, ADVICE_run_sanitizer, command ?: "YOUR LAUNCH COMMAND");
}

static void say_unfinished(struct wording *wording, const struct finding *finding)
{
    say(wording, "since", "the last %s, latest first: %s, and %s outside graphs",
        FIGURE(finding, HAS_GPU_TIME) ? "work known to have finished" : "synchronisation that succeeded",
        COUNTED(finding, UNFINISHED_GRAPHS, "graph"), has_subject(finding, KERNEL) ? "kernels" : "no kernel");
    FOR_EACH_SUBJECT(work, finding) {
        if (is_subject(work, GRAPH))
            say(wording, "", "  recording %s (%s), replayed at %s", SPELLED(work, RECORDING),
                COUNTED(work, KERNELS, "kernel"), cite(work));
        else if (is_subject(work, KERNEL))
            say(wording, "", "  kernel %s", work->name);
        else if (is_subject(work, OLDEST_LAUNCH))
            say(wording, "first", "%s, had not been seen to finish%s",
                name_launch(FIGURE(work, RECORDING), work->place, FIGURE(work, STEP)),
                mention_later_launches(FIGURE(work, LATER_LAUNCHES)));
    }
}

static void say_stale_word(struct wording *wording, const struct subject *lead, size_t number)
{
    bool may_not_run = FIGURE(lead, MAY_NOT_RUN), is_certain = FIGURE(lead, IS_CERTAIN);
    say(wording, number > 1 ? "" : "leads", "%zu. in recording %s, %s%s points to memory which %s", number,
        SPELLED(lead, RECORDING), name_holder(lead),
        may_not_run  ? " in a conditional node"
        : is_certain ? ""
                     : " is a struct that",
        name_fate(lead));
    say(wording, "", "   %s; allocated at %s",
        may_not_run               ? "its branch may not have run"
        : FIGURE(lead, IS_LIKELY) ? "the kernel may well use it"
                                  : "it may be rubbish in an unused slot",
        place_name(lead->place));
}

static void say_leads(struct wording *wording, const struct finding *finding)
{
    size_t leads = 0;
    FOR_EACH_SUBJECT(lead, finding) {
        if (is_subject(lead, SPLIT_BUFFER)) {
            say(wording, "leads", "%zu. a replayed %s has a buffer that spans %s (split-collective-buffer)", ++leads,
                lead->name, COUNTED(lead, MAPPINGS, "mapping"));
            say(wording, "", "   captured at %s", cite(lead));
            say(wording, "", "   try NCCL_GRAPH_REGISTER=0 first");
        } else if (is_subject(lead, STALE_WORD)) {
            say_stale_word(wording, lead, ++leads);
        } else if (is_subject(lead, FREED)) {
            say(wording, "", "   freed at %s", cite(lead));
        }
    }
    if (!leads)
        say(wording, "leads", "%s; suspect an index out of range in the latest work above",
            FIGURE(finding, UNFINISHED_GRAPHS) ? "no address that those graphs hold is stale" : "no graph was running");
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("the device faulted: %s", name_fault(finding) ?: "");
    say(wording, "in", "%s%s", who(finding),
        FIGURE(finding, STEP) ? format(", in step %s", SPELLED(finding, STEP)) : "");
    say_unfinished(wording, finding);
    say_fault(wording, "seen", finding);
    say_leads(wording, finding);
    FOR_EACH_SUBJECT(line, finding) {
        if (is_subject(line, LOG_LINE))
            say(wording, line == subject_of(finding, LOG_LINE) ? "log" : "", "%s", line->name);
    }
}

const struct rule_code device_fault_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
