#include "findings/rule.h"

#include "evidence/name_evidence.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(REFERENCES, "references", COUNT);
SUBJECT(ALLOCATED, "allocated", "allocated");
SUBJECT(REPLAYED, "replayed", "replayed");
SUBJECT(READ, "read", "failed");
TENSOR_SUBJECT(KEEPER, "keeper");

/* Cudagraph trees take the memory from their old outputs, and raise this when one is used. */
#define OVERWRITTEN_IN_TREES "output of CUDAGraphs that has been overwritten"

/* A list that was built once, as by [buffer] * layers, does not grow with the replays. */
static bool grows_with_replays(const struct kept_output *kept)
{
    return kept->rises > 1 || (kept->rises && !kept->has_stood_still && kept->launches - kept->count <= 1);
}

static bool ran_compiled_backward(const struct process *process)
{
    FOR_EACH(frame, &process->symbols.frames) {
        if (frame->in_backward && frame->in_cudagraph_trees)
            return true;
    }
    return false;
}

static const char *cause_of_death(const struct process *process)
{
    const struct frame *raised = frame_of(&process->symbols, process->names.exception.stack);
    const char *message = process->names.exception.message ?: "";
    if (!process_died(process) || !strstr(message, OVERWRITTEN_IN_TREES))
        return NULL;
    /* A backward pass that needs an overwritten activation raises it inside the compiled code. The message names the
     * line that made an output, but seldom one for a gradient. */
    return file_has_trait(raised->file, FRAME_STARTS_BACKWARD) && !raised->in_compiled_code &&
                   ran_compiled_backward(process) &&
                   (process->names.ends_with_gradient_in_pool || !strstr(message, "File \""))
               ? "gradient"
               : "compiled";
}

static void find(const struct search *search, struct process *process)
{
    if (cause_of_death(process))
        report(search, process, (struct sighting){.cause = cause_of_death(process)});
    for (const struct kept_output *kept = process->host_hazards.kept_outputs; kept; kept = kept->hh.next)
        if (grows_with_replays(kept))
            report(search, process,
                   (struct sighting){.key = place_key(place_of_site(process, kept->replayed)),
                                     .weight = {kept->count},
                                     .cause = "kept",
                                     .evidence = kept});
}

static void explain_death(struct finding *finding)
{
    const struct process *process = finding->speaker;
    const struct recording *latest = NULL;
    FOR_EACH(entry, &process->history.recordings) {
        const struct recording *recording = *entry;
        if (recording->group->by_cudagraph_trees && !recording->group->in_backward && !recording_is_empty(recording) &&
            (!latest || recording->last_launch.position >= latest->last_launch.position))
            latest = recording;
    }
    finding->severity = SEVERITY_ERROR;
    if (latest)
        add_site(finding, REPLAYED, process,
                 (struct site){latest->last_launch.stack ?: latest->stack, latest->context});
    add_site(finding, READ, process, (struct site){process->names.exception.stack, 0});
    advise(finding, has_cause(finding, "gradient") ? ADVICE_gradients_first : ADVICE_clone_output);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct kept_output *kept = finding->evidence;
    if (!kept)
        return explain_death(finding);
    SET_FIGURE(finding, RECORDING, kept->writer->id);
    SET_FIGURE(finding, REFERENCES, kept->count);
    add_tensor(finding, KEEPER, kept->name);
    add_site(finding, ALLOCATED, finding->speaker, kept->allocated);
    add_site(finding, REPLAYED, finding->speaker, kept->replayed);
    advise(finding, ADVICE_clone_output);
}

static void word_death(const struct finding *finding, struct wording *wording)
{
    wording->headline = has_cause(finding, "gradient")
                            ? "a .grad lies in a compiled graph's pool, where the next pass overwrote it"
                            : "a compiled graph's output was used after a later replay had overwritten it";
    say(wording, "in", "%s", who(finding));
    if (has_subject(finding, REPLAYED)) {
        say(wording, "story", "the latest forward pass in a graph ran at");
        say_site(wording, subject_of(finding, REPLAYED));
    }
    say(wording, has_subject(finding, REPLAYED) ? "" : "story", "PyTorch refused the old tensor at");
    say_site(wording, subject_of(finding, READ));
    if (has_cause(finding, "gradient"))
        say(wording, "risk", "that it is a gradient is inferred: backward() raised it, outside the compiled code");
}

static void word(const struct finding *finding, struct wording *wording)
{
    if (!has_cause(finding, "kept"))
        return word_death(finding, wording);
    wording->headline = "a graph's output is kept from replay to replay, and each overwrites it";
    say(wording, "in", "%s", who(finding));
    say(wording, "held", "by %s", cite_tensor(subject_of(finding, KEEPER)));
    say(wording, "", "%s or more of its items are one tensor, which holds only the last result",
        SPELLED(finding, REFERENCES));
    say(wording, "story", "allocated at");
    say_site(wording, subject_of(finding, ALLOCATED));
    say(wording, "", "written by recording %s, replayed at", SPELLED(finding, RECORDING));
    say_site(wording, subject_of(finding, REPLAYED));
}

const struct rule_code overwritten_output_rule = {.find_in_process = find, .explain = explain, .word = word};
