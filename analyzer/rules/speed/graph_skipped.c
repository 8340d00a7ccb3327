#include "findings/rule.h"

#include "speed/habits.h"

JSON_FIGURE(SHARE, "percent_of_kernels", PERCENT);
SUBJECT(REASON, "reason", "cause"); /* its name is PyTorch's text */
SUBJECT(CALL, "compiled-call", "eager");

#define PENDING_BACKWARD "pending, uninvoked backwards"
#define MANY_SIZES "for each distinct input size"

struct skipped {
    const char *reason; /* "" if PyTorch gave none that was seen */
    struct place place;
    struct site call;
    uint64_t percent;
};

static bool passes_through(const struct process *process, uint32_t stack, struct place line)
{
    for (const struct frame *frame; (frame = frame_of(&process->symbols, stack))->defined; stack = frame->caller)
        if (!frame->native && frame->line == line.line && !strcmp(frame->file, line.file))
            return true;
    return false;
}

/* Of all kernels in the second half of the run: those that compiled code launched one by one under that line, or, with
 * no line, in the warm-up of cudagraph trees. A region that is skipped and seldom runs costs nothing. */
static uint64_t percent_run_eagerly(const struct process *process, const struct place *line, struct site *busiest)
{
    uint64_t all = process->kernels.in_graphs / 2, eager = 0, most = 0;
    for (const struct habit *habit = process->step_log.habits; habit; habit = habit->hh.next) {
        const struct frame *stack = frame_of(&process->symbols, habit->site.stack);
        all += habit->late_count;
        if (!habit->late_count || !stack->in_compiled_code || stack->in_compiler ||
            !(line ? passes_through(process, stack->id, *line) : stack->in_tree_pool))
            continue;
        eager += habit->late_count;
        *busiest = habit->late_count > most ? habit->site : *busiest;
        most = MAX(most, habit->late_count);
    }
    return rounded_ratio(100 * eager, all);
}

static struct site outside_compiled_code(const struct process *process, struct site site)
{
    uint32_t call = frame_of(&process->symbols, site.stack)->model_call;
    return call ? (struct site){frame_of(&process->symbols, call)->caller, site.context} : site;
}

static void report_skip(const struct search *search, struct process *process, struct skipped skipped, const char *cause)
{
    if (skipped.percent >= NOTABLE_PERCENT)
        report(search, process,
               (struct sighting){.key = place_key(place_of_site(process, skipped.call)),
                                 .weight = {skipped.percent},
                                 .cause = cause,
                                 .evidence = KEEP_COPY(skipped)});
}

/* A new shape is warmed up once, and then recorded. A warm-up that never ends records nothing. */
static bool has_stopped_recording(const struct process *process)
{
    FOR_EACH(recording, &process->history.recordings) {
        if (!recording_is_empty(*recording) && 4 * (*recording)->step > process->steps.step)
            return false;
    }
    return true;
}

static void find(const struct search *search, struct process *process)
{
    struct skipped warming = {.reason = "", .place = {"", 0, ""}};
    FOR_EACH(skip, &process->step_log.skips) {
        if (strstr(skip->reason, PENDING_BACKWARD) || strstr(skip->reason, MANY_SIZES)) {
            warming.reason = strstr(warming.reason, PENDING_BACKWARD) ? warming.reason : skip->reason;
            continue;
        }
        struct place line = place_of_frame(process, frame_of(&process->symbols, skip->site.stack)->own_frame);
        struct skipped skipped = {skip->reason, skip->place, skip->site,
                                  percent_run_eagerly(process, &line, &(struct site){0})};
        skipped.call = outside_compiled_code(process, skipped.call);
        report_skip(search, process, skipped,
                    strstr(skip->reason, "mutated input") ? "mutated-input"
                    : strstr(skip->reason, "cpu device")  ? "cpu-tensor"
                                                          : "other");
    }
    if (!*warming.reason)
        return;
    warming.percent = has_stopped_recording(process) ? percent_run_eagerly(process, NULL, &warming.call) : 0;
    warming.call = outside_compiled_code(process, warming.call);
    report_skip(search, process, warming, strstr(warming.reason, MANY_SIZES) ? "new-sizes" : "pending-backward");
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct skipped *skipped = finding->evidence;
    struct subject *reason = add_subject(finding, REASON, skipped->reason);
    reason->place = skipped->place;
    reason->source = source_line(finding->speaker, skipped->place) ?: "";
    SET_FIGURE(finding, SHARE, skipped->percent);
    add_site(finding, CALL, finding->speaker, skipped->call);
    advise(finding, has_cause(finding, "mutated-input")      ? ADVICE_mark_static
                    : has_cause(finding, "cpu-tensor")       ? ADVICE_all_on_device
                    : has_cause(finding, "pending-backward") ? ADVICE_end_the_step
                    : has_cause(finding, "new-sizes")        ? ADVICE_repeat_sizes
                                                             : ADVICE_log_graph_breaks);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *reason = subject_of(finding, REASON);
    wording->headline = "torch.compile was asked for graphs, and runs without them";
    say(wording, "in", "%s: about %s of the kernels, from the call at", who(finding), SPELLED(finding, SHARE));
    say_site(wording, subject_of(finding, CALL));
    say(wording, "why", "PyTorch says: %.*s",
        (int)((strstr(reason->name, ". ") ?: strchr(reason->name, '\0')) - reason->name), reason->name);
    if (has_cause(finding, "new-sizes"))
        say(wording, "",
            "a size or an int argument is new in every call, and the first call with each is only a warm-up");
    if (*reason->place.file)
        say_site(wording, reason);
}

const struct rule_code graph_skipped_rule = {.find_in_process = find, .explain = explain, .word = word};
