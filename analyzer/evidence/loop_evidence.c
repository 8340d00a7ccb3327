#include "loop_evidence.h"

#include "model/graphs/compare.h"
#include "moved_inputs.h"
#include "name_evidence.h"
#include "phase_evidence.h"

enum { MOST_PLACES = 3 };

JSON_FIGURE(GPU_IDLE, "gpu_idle_microseconds", MICROSECONDS);
JSON_FIGURE(DEVICE_BYTES, "executable_device_bytes", BYTES);
JSON_FIGURE(HOST_BYTES, "executable_host_bytes", BYTES);
JSON_FIGURE(STALL, "stall_microseconds", MICROSECONDS);
JSON_FIGURE(CAPTURING, "capture_microseconds", MICROSECONDS);
JSON_FIGURE(ALIVE, "executables_alive", COUNT);
TEXT_FIGURE(SINCE_FIRST, "since_first_recording", MICROSECONDS);
TEXT_FIGURE(ONLY_A_VALUE, "only_a_value_changes", FLAG);
TEXT_FIGURE(UNREADABLE, "contents_unreadable", FLAG);
TEXT_FIGURE(OWN_INPUTS, "has_own_inputs", FLAG);
TEXT_FIGURE(KINDS, "kinds_of_graph", COUNT);
SUBJECT(RECORDED, "recorded", "recorded");
SUBJECT(EXAMPLE, "example", ""); /* its name says what differs */
TENSOR_SUBJECT(VARYING, "varying");
TEXT_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(COMPARED_WITH, "compared_with", COUNT);

void report_loops(const struct search *search, struct process *process, enum trend trend)
{
    loop_list loops = find_loops(process, trend);
    FOR_EACH(loop, &loops) {
        number_list steps = {0};
        FOR_EACH(recording, &loop->recordings) {
            PUSH(&steps, (*recording)->step);
        }
        report(
            search, process,
            (struct sighting){loop->key, {loop->recordings.count}, cause_name(loop->cause), KEEP_COPY(*loop), steps});
        RELEASE(&steps);
    }
    RELEASE(&loops);
}

static void add_cost(struct finding *finding, const struct loop *loop)
{
    const struct process *process = finding->speaker;
    const struct recording *first = loop->recordings.items[0];
    uint64_t device_bytes = 0, host_bytes = 0, idle = 0, cost = 0, stall = 0, alive = 0;
    FOR_EACH(recording, &loop->recordings) {
        cost += (*recording)->cost;
        stall += (*recording)->stall;
        idle += (*recording)->idle_nanoseconds / 1000;
        if (!is_alive_at_end(process, *recording))
            continue;
        alive++;
        device_bytes += (*recording)->device_bytes;
        host_bytes += (*recording)->host_bytes;
    }
    uint64_t start = loop->by_cudagraph_trees ? first->stall_began : first->time;
    if (process->history.gpu.was_on)
        SET_FIGURE(finding, GPU_IDLE, idle);
    SET_FIGURE(finding, DEVICE_BYTES, device_bytes);
    SET_FIGURE(finding, HOST_BYTES, host_bytes);
    SET_FIGURE(finding, STALL, stall);
    SET_FIGURE(finding, CAPTURING, cost);
    SET_FIGURE(finding, ALIVE, alive);
    SET_FIGURE(finding, SINCE_FIRST, process->last_launch_time - MIN(start, process->last_launch_time));
}

static void add_places(struct finding *finding, const struct loop *loop)
{
    struct place shown[MOST_PLACES];
    size_t count = 0;
    uint64_t newest_group = 0;
    FOR_EACH(entry, &loop->recordings) {
        const struct recording *recording = *entry;
        if (recording->group->number <= newest_group || count == MOST_PLACES)
            continue;
        newest_group = recording->group->number;
        struct place place = place_of_recording(finding->speaker, recording);
        bool repeated = false;
        for (size_t i = 0; i < count; i++)
            repeated |= same_place(shown[i], place);
        if (repeated)
            continue;
        add_site(finding, RECORDED, finding->speaker, (struct site){recording->stack, recording->context})->range =
            recording->range ?: "";
        shown[count++] = place;
    }
}

static recording_list telling_recordings(const struct process *process, const struct loop *loop)
{
    recording_list evidence = {0};
    /* The best that there is: made after warm-up, and different in a way that another layer would not be. */
    for (int strictness = 2; strictness >= 0 && !evidence.count; strictness--) {
        FOR_EACH(entry, &loop->recordings) {
            if (cause_of_recording(*entry) == loop->cause && (*entry)->compared_with &&
                (strictness < 1 || is_past_warm_up(process, *entry)) &&
                (strictness < 2 || (*entry)->relation != RELATION_OTHER_INPUT))
                PUSH(&evidence, *entry);
        }
    }
    return evidence;
}

static void add_example(struct finding *finding, const recording_list *telling)
{
    if (!telling->count)
        return;
    struct subject *example = add_subject(finding, EXAMPLE, describe_difference(LAST(telling)));
    SET_FIGURE(example, RECORDING, LAST(telling)->id);
    SET_FIGURE(example, COMPARED_WITH, LAST(telling)->compared_with->id);
}

/* Of the variables whose shape differed from one recording to the next, the one that did most often, or lies nearest.
 */
static void add_varying_input(struct finding *finding)
{
    const struct path_history *best = NULL;
    for (const struct path_history *path = finding->speaker->names.paths; path; path = path->hh.next)
        if (path->shape_changes &&
            (!best || (ORDER(path->shape_changes, best->shape_changes) ?: ORDER(best->order, path->order)) > 0))
            best = path;
    if (best)
        add_tensor(finding, VARYING, best->input)->kind = describe_tensor(best->input, &best->smallest, &best->largest);
}

static bool are_mostly(const recording_list *recordings, enum relation relation)
{
    uint64_t count = 0;
    FOR_EACH(recording, recordings) {
        count += (*recording)->relation == relation;
    }
    return 2 * count > recordings->count;
}

/* Graphs with other kernels or sizes, among the later half of one place's repeats. */
static uint64_t count_kinds(const recording_list *repeats)
{
    number_list kinds = {0};
    for (size_t i = repeats->count / 2; i < repeats->count; i++) {
        const struct recording *recording = repeats->items[i];
        if (recording->body && recording->group == LAST(repeats)->group)
            PUSH(&kinds, mix(mix(mix(recording->body->outline, recording->body->launch_shapes),
                                 recording->allocated.small_bytes),
                             recording->allocated.large_bytes));
    }
    make_set(&kinds);
    uint64_t count = kinds.count;
    RELEASE(&kinds);
    return count;
}

static bool is_made_in_same_call(const struct symbols *symbols, uint32_t stack, const struct frame *capturing)
{
    const struct frame *frame = frame_of(symbols, stack);
    while (frame->defined && frame->caller != capturing->caller)
        frame = frame_of(symbols, frame->caller);
    return capturing->caller && frame->defined && !strcmp(frame->function, capturing->function);
}

/* A cache of graphs makes static inputs for each new one, and keeps them. Those move because it records, and not the
 * other way round. Where most steps record, they cannot be told from the steps' own inputs. */
static bool makes_inputs_for_each(const struct process *process, const struct loop *loop, const recording_list *telling)
{
    const struct symbols *symbols = &process->symbols;
    FOR_EACH(entry, telling) {
        const struct frame *capturing = frame_of(symbols, frame_of(symbols, (*entry)->stack)->own_frame);
        FOR_EACH(moved, &(*entry)->moved) {
            if (moved->old_block_freed || moved->same_block || !is_made_in_same_call(symbols, moved->stack, capturing))
                return false;
        }
    }
    return telling->count && !loop->by_cudagraph_trees && 2 * loop->recordings.count <= process->steps.step;
}

static void add_cause(struct finding *finding, const struct loop *loop)
{
    recording_list telling = telling_recordings(finding->speaker, loop);
    if (loop->cause == CAUSE_MOVED_INPUT && makes_inputs_for_each(finding->speaker, loop, &telling)) {
        finding->cause = cause_name(CAUSE_UNKNOWN);
        SET_FIGURE(finding, OWN_INPUTS, true);
        advise(finding, ADVICE_check_cache_key);
    } else if (loop->cause == CAUSE_MOVED_INPUT) {
        explain_moved_inputs(finding, &telling);
    } else if (loop->cause == CAUSE_SHAPE) {
        /* In compiled code a scalar that forces a recording is a size. In a capture by hand it can be anything. */
        bool only_a_value = are_mostly(&telling, RELATION_SCALAR) && !loop->by_cudagraph_trees;
        SET_FIGURE(finding, ONLY_A_VALUE, only_a_value);
        add_example(finding, &telling);
        if (!only_a_value)
            add_varying_input(finding);
        advise(finding, only_a_value               ? ADVICE_number_on_device
                        : loop->by_cudagraph_trees ? ADVICE_pad_inputs
                                                   : ADVICE_pad_and_keep_graphs);
    } else if (loop->cause == CAUSE_IDENTICAL) {
        SET_FIGURE(finding, KINDS, count_kinds(&telling));
        advise(finding, FIGURE(finding, KINDS) > 1 ? ADVICE_keep_every_graph : ADVICE_capture_once);
    } else if (loop->cause == CAUSE_STRUCTURE) {
        add_example(finding, &telling);
        advise(finding, ADVICE_capture_fixed_part);
    } else {
        bool unreadable = are_mostly(&loop->recordings, RELATION_UNREADABLE);
        SET_FIGURE(finding, UNREADABLE, unreadable);
        advise(finding, unreadable ? ADVICE_newer_driver : ADVICE_log_cudagraphs);
    }
    RELEASE(&telling);
}

void explain_loop(struct finding *finding)
{
    const struct loop *loop = finding->evidence;
    SET_FIGURE(finding, RECORDINGS, loop->recordings.count);
    SET_FIGURE(finding, RUN_STEPS, finding->speaker->steps.step);
    SET_FIGURE(finding, BY_CUDAGRAPH_TREES, loop->by_cudagraph_trees);
    add_phase(finding, LAST(&loop->recordings)->phase);
    add_cost(finding, loop);
    add_places(finding, loop);
    add_cause(finding, loop);
}

/* ---- Words */

static void say_cost(struct wording *wording, const struct finding *finding)
{
    uint64_t stall = FIGURE(finding, STALL);
    say(wording, "cost", "%s, or %s of the time since the first%s", as_duration(stall),
        as_percent(stall, FIGURE(finding, SINCE_FIRST)),
        stall > FIGURE(finding, CAPTURING) ? format(" (%s of it capturing)", SPELLED(finding, CAPTURING)) : "");
    if (HAS_FIGURE(finding, GPU_IDLE))
        say(wording, "", "the GPU ran no graph for %s of that", SPELLED(finding, GPU_IDLE));
    say(wording, "", "%s alive, holding %s on the device and %s on the host", COUNTED(finding, ALIVE, "executable"),
        SPELLED(finding, DEVICE_BYTES), SPELLED(finding, HOST_BYTES));
    say(wording, "when", "%s%s", name_steps(&finding->steps),
        is_of_several_ranks(finding) ? ", on any rank; one rank that records stalls the rest" : "");
}

static void say_places(struct wording *wording, const struct finding *finding)
{
    FOR_EACH_SUBJECT(place, finding) {
        if (!is_subject(place, RECORDED))
            continue;
        bool is_first = place == subject_of(finding, RECORDED);
        say(wording, is_first ? "where" : "", "%s", cite(place));
        say_deeper_lines(wording, place);
        if (is_first && *place->route.callers)
            say(wording, "", "  called from %s", place->route.callers);
        if (*place->range)
            say(wording, "", "  first in the range %s", place->range);
    }
}

static const char *describe_cause(const struct finding *finding)
{
    if (has_cause(finding, cause_name(CAUSE_SHAPE)))
        return FIGURE(finding, ONLY_A_VALUE)
                   ? "a number that is passed by value keeps changing"
                   : "their shapes keep changing, and each new shape needs a recording of its own";
    if (has_cause(finding, cause_name(CAUSE_IDENTICAL)))
        return FIGURE(finding, KINDS) > 1
                   ? format("%s different graphs take turns, and each is recorded again just as it was before",
                            SPELLED(finding, KINDS))
                   : "nothing differs: same kernels, same shapes, same inputs";
    if (has_cause(finding, cause_name(CAUSE_STRUCTURE)))
        return "the work itself keeps changing: the recordings hold different kernels";
    if (FIGURE(finding, OWN_INPUTS))
        return "unknown: same kernels and shapes, and the inputs that differ are made anew for each recording";
    return FIGURE(finding, UNREADABLE)
               ? "unknown: the graphs' contents could not be read"
               : "unknown: the kernels, the shapes and the inputs that can be read are the same";
}

void say_loop(struct wording *wording, const struct finding *finding)
{
    say_phase(wording, finding);
    say_cost(wording, finding);
    say_places(wording, finding);
    if (has_cause(finding, cause_name(CAUSE_MOVED_INPUT)))
        return say_moved_inputs(wording, finding);
    say(wording, "cause", "%s", describe_cause(finding));
    if (has_subject(finding, VARYING))
        say(wording, "", "this differs from one recording to the next: %s", cite_tensor(subject_of(finding, VARYING)));
    const struct subject *example = subject_of(finding, EXAMPLE);
    if (has_subject(finding, EXAMPLE))
        say(wording, "", "in recording %s, against %s: %s", SPELLED(example, RECORDING),
            SPELLED(example, COMPARED_WITH), example->name);
}
