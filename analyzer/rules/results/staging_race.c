#include "findings/rule.h"

#include "evidence/name_evidence.h"

JSON_FIGURE(BYTES, "bytes", BYTES);
SUBJECT(COPY, "copy", "captured");
SUBJECT(REPLAYED, "replayed", "replayed");
TENSOR_SUBJECT(BUFFER, "staging");

static void find(const struct search *search, struct process *process)
{
    for (const struct staging_tensor *tensor = process->host_hazards.staging_tensors; tensor; tensor = tensor->hh.next)
        if (tensor->name)
            report(search, process,
                   (struct sighting){.key = place_key(place_of_site(process, tensor->staged.replayed)),
                                     .weight = {tensor->was_changed, tensor->is_all_copied},
                                     .cause = tensor->was_changed ? "rewritten" : "unseen",
                                     .evidence = tensor});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct staging_tensor *tensor = finding->evidence;
    finding->severity = tensor->was_changed && tensor->is_all_copied ? SEVERITY_WARNING : SEVERITY_NOTE;
    SET_FIGURE(finding, BYTES, tensor->staged.bytes);
    add_tensor(finding, BUFFER, tensor->name);
    add_site(finding, COPY, finding->speaker, tensor->staged.copy);
    add_site(finding, REPLAYED, finding->speaker, tensor->staged.replayed);
    advise(finding, ADVICE_wait_before_refilling);
}

static void word(const struct finding *finding, struct wording *wording)
{
    bool is_unseen = has_cause(finding, "unseen");
    wording->headline = is_unseen ? "a graph that copies from a pinned buffer is replayed again with no wait between"
                                  : "a pinned buffer is rewritten while a replay may still be copying it";
    say(wording, "in", "%s", who(finding));
    say(wording, "what", "%s", cite_tensor(subject_of(finding, BUFFER)));
    say(wording, "story", "a graph copies %s of it, captured at", SPELLED(finding, BYTES));
    say_site(wording, subject_of(finding, COPY));
    say(wording, "", "%s for the replay at",
        is_unseen ? "the host does not wait" : "the host changes it, and has not waited");
    say_site(wording, subject_of(finding, REPLAYED));
    if (is_unseen)
        say(wording, "risk", "no write was seen, but one through NumPy or in inference mode would not be");
    else if (finding->severity == SEVERITY_NOTE)
        say(wording, "risk", "graphs copy only a part of it, and the change may lie elsewhere");
}

const struct rule_code staging_race_rule = {.find_in_process = find, .explain = explain, .word = word};
