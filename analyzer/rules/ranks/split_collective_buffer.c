#include "findings/rule.h"

#include "analysis/split_buffers.h"

JSON_FIGURE(BYTES, "bytes", BYTES);
JSON_FIGURE(MAPPINGS, "mappings", COUNT);
TEXT_FIGURE(CALLS, "calls", COUNT);
TEXT_FIGURE(IS_KNOWN_HAZARD, "is_known_hazard", FLAG);
SUBJECT(CALL, "call", "captured");
SUBJECT(BUFFER, "buffer", "buffer");

/* All of them have one cause and one cure, so the largest stands for the rest. */
static void find(const struct search *search, struct process *process)
{
    const struct split_buffer *largest = NULL;
    FOR_EACH(split, &process->nccl.split_buffers) {
        largest = split->recordings.count && (!largest || split->bytes > largest->bytes) ? split : largest;
    }
    if (largest && split_buffer_hazard(process) != HAZARD_NONE)
        report(search, process, (struct sighting){.evidence = largest});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct process *process = finding->speaker;
    const struct split_buffer *largest = finding->evidence;
    bool known = split_buffer_hazard(process) == HAZARD_KNOWN;
    uint64_t calls = 0;
    FOR_EACH(split, &process->nccl.split_buffers) {
        calls += split->recordings.count > 0;
    }
    finding->severity = known ? finding->severity : SEVERITY_NOTE;
    SET_FIGURE(finding, BYTES, largest->bytes);
    SET_FIGURE(finding, MAPPINGS, largest->mappings);
    SET_FIGURE(finding, CALLS, calls);
    SET_FIGURE(finding, IS_KNOWN_HAZARD, known);
    add_site(finding, CALL, process, largest->call.site)->name = largest->call.name;
    add_site(finding, BUFFER, process, largest->allocated);
    advise(finding, known ? ADVICE_stop_registering : ADVICE_stop_registering_on_fault);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const char *version = process_property(finding->speaker, "nccl") ?: "of unknown version";
    wording->headline = format("a captured %s has a buffer of %s that spans %s", subject_of(finding, CALL)->name,
                               SPELLED(finding, BYTES), COUNTED(finding, MAPPINGS, "mapping"));
    say(wording, "in", "%s%s, captured at", who(finding),
        FIGURE(finding, CALLS) > 1 ? format(": %s like it", COUNTED(finding, CALLS, "call")) : "");
    say_site(wording, subject_of(finding, CALL));
    say(wording, "", "the buffer was allocated at");
    say_site(wording, subject_of(finding, BUFFER));
    if (!FIGURE(finding, IS_KNOWN_HAZARD))
        return say(wording, "risk", "small: NCCL %s has code for such buffers", version);
    say(wording, "risk", "NCCL %s registers it as one allocation, so a replay can make an illegal access.", version);
    say(wording, "", "Some algorithms never register, so this is a hazard and not a proof");
}

const struct rule_code split_collective_buffer_rule = {.find_in_process = find, .explain = explain, .word = word};
