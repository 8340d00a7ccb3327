#include "findings/rule.h"

#include "evidence/name_evidence.h"
#include "model/job/source_text.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
JSON_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(TENSORS, "tensors", COUNT);
TEXT_FIGURE(REPLAYS, "replays", COUNT);
SUBJECT(ALLOCATED, "allocated", "allocated");
SUBJECT(CAPTURE, "capture", "recorded");
TENSOR_SUBJECT(STATE, "state");

enum { MOST_SOURCES_READ = 256 };

/* A sum that each step starts anew is filled and updated in just the same way, so it takes more to tell state. */
enum sign { NO_SIGN, SIGN_IN_SOURCE, SIGN_OF_LIBRARY, SIGN_OF_OPTIMIZER };

struct reset_state {
    uint64_t key, tensors, bytes;
    enum sign sign;
    const struct pool_block *largest;
    UT_hash_handle hh;
};

static enum sign sign_of(const struct process *process, const struct pool_block *block, size_t *sources_left)
{
    const struct frame *stack = frame_of(&process->symbols, block->site.stack);
    const struct tensor_name *name = block->name;
    if (file_has_trait(stack->file, FRAME_OPTIMIZER) ||
        (name && name->role == TENSOR_OPTIMIZER_STATE && strstr(name->path->text, ".state[")))
        return SIGN_OF_OPTIMIZER;
    if (stack->routines & routines_that(ROLE_MAKES_STATE))
        return SIGN_OF_LIBRARY;
    if (!name || name->role == TENSOR_GRADIENT || !block->is_read_next || !block->is_written_later || !*sources_left)
        return NO_SIGN;
    --*sources_left;
    return is_made_on_first_use(process, place_of_frame(process, stack->own_frame), name->path->text) ? SIGN_IN_SOURCE
                                                                                                      : NO_SIGN;
}

static void find(const struct search *search, struct process *process)
{
    struct reset_state *states = NULL;
    size_t sources_left = MOST_SOURCES_READ;
    FOR_EACH(entry, &process->initializations) {
        const struct pool_block *block = *entry;
        enum sign sign = sign_of(process, block, &sources_left);
        if (!sign)
            continue;
        struct reset_state *state =
            TABLE_ENSURE(states, place_key(place_of_stack(process, block->maker->stack, block->maker->context)));
        if (!state->largest || (ORDER(sign, state->sign) ?: ORDER(block->size, state->largest->size)) > 0) {
            state->sign = sign;
            state->largest = block;
        }
        state->tensors++;
        state->bytes += block->size;
    }
    for (const struct reset_state *state = states; state; state = state->hh.next)
        report(search, process,
               (struct sighting){.key = state->key,
                                 .weight = {state->sign},
                                 .cause = state->sign == SIGN_OF_OPTIMIZER ? "optimizer" : "first-use",
                                 .evidence = state});
    HASH_CLEAR(hh, states);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct reset_state *state = finding->evidence;
    const struct recording *maker = state->largest->maker;
    finding->severity = state->sign == SIGN_IN_SOURCE ? SEVERITY_WARNING : SEVERITY_ERROR;
    SET_FIGURE(finding, RECORDING, maker->id);
    SET_FIGURE(finding, BYTES, state->bytes);
    SET_FIGURE(finding, TENSORS, state->tensors);
    SET_FIGURE(finding, REPLAYS, maker->launches);
    add_site(finding, ALLOCATED, finding->speaker, state->largest->site);
    add_tensor(finding, STATE, state->largest->name);
    add_site(finding, CAPTURE, finding->speaker, (struct site){maker->stack, maker->context});
    advise(finding, ADVICE_make_state_first);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("%s is made inside a capture, so each replay starts it anew",
                               has_cause(finding, "optimizer") ? "an optimizer's state" : "state that should last");
    say(wording, "in", "%s: recording %s, replayed %s", who(finding), SPELLED(finding, RECORDING),
        COUNTED(finding, REPLAYS, "time"));
    if (has_subject(finding, STATE))
        say(wording, "what", "%s", cite_tensor(subject_of(finding, STATE)));
    say(wording, "made", "%s, %s in all, at", COUNTED(finding, TENSORS, "tensor"), SPELLED(finding, BYTES));
    say_site(wording, subject_of(finding, ALLOCATED));
    say(wording, "", "in the capture that began at");
    say_site(wording, subject_of(finding, CAPTURE));
    if (finding->severity != SEVERITY_ERROR)
        say(wording, "risk", "that it should last is inferred from the source, which makes it only if it is missing");
}

const struct rule_code captured_initialization_rule = {.find_in_process = find, .explain = explain, .word = word};
