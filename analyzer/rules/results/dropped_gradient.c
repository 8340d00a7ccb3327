#include "findings/rule.h"

#include "evidence/name_evidence.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(LAUNCHES, "launches", COUNT);
SUBJECT(CAPTURED, "captured", "captured");
SUBJECT(FREED, "freed", "freed");
SUBJECT(REPLAYED, "replayed", "replayed");
TENSOR_SUBJECT(GRADIENT, "stale");

static uint64_t launches_since_drop(const struct recording *recording)
{
    return recording->launches - MIN(recording->launches, recording->dropped_gradient.launches);
}

/* Cudagraph trees hand out new gradients after each replay, and a captured optimizer needs no .grad. */
static void find(const struct search *search, struct process *process)
{
    FOR_EACH(entry, &process->history.recordings) {
        const struct recording *recording = *entry;
        const struct pool_block *block = recording->dropped_gradient.block;
        if (block && !block->is_imported && !recording->group->by_cudagraph_trees &&
            !process->steps.optimizer_was_captured && launches_since_drop(recording) >= TURNS_OF_A_LOOP)
            report(search, process,
                   (struct sighting){.key = place_key(place_of_site(process, recording->dropped_gradient.site)),
                                     .weight = {launches_since_drop(recording)},
                                     .evidence = recording});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct recording *recording = finding->evidence;
    SET_FIGURE(finding, RECORDING, recording->id);
    SET_FIGURE(finding, LAUNCHES, launches_since_drop(recording));
    add_tensor(finding, GRADIENT, recording->dropped_gradient.block->name);
    add_site(finding, FREED, finding->speaker, recording->dropped_gradient.site);
    add_site(finding, CAPTURED, finding->speaker, (struct site){recording->stack, recording->context});
    add_site(finding, REPLAYED, finding->speaker, (struct site){recording->last_launch.stack, recording->context});
    advise(finding, ADVICE_keep_captured_gradients);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = "replays write gradients that the parameters no longer have, so the optimizer never gets them";
    say(wording, "in", "%s: recording %s", who(finding), SPELLED(finding, RECORDING));
    if (has_subject(finding, GRADIENT))
        say(wording, "what", "%s", cite_tensor(subject_of(finding, GRADIENT)));
    say(wording, "story", "the backward pass was captured at");
    say_site(wording, subject_of(finding, CAPTURED));
    say(wording, "", "its .grad was dropped at");
    say_site(wording, subject_of(finding, FREED));
    say(wording, "", "replayed %s since, at", COUNTED(finding, LAUNCHES, "time"));
    say_site(wording, subject_of(finding, REPLAYED));
}

const struct rule_code dropped_gradient_rule = {.find_in_process = find, .explain = explain, .word = word};
