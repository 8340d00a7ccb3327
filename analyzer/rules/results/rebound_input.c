#include "findings/rule.h"

#include "evidence/name_evidence.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(STEP, "step", COUNT);
TEXT_FIGURE(OTHERS, "others", COUNT);
SUBJECT(CAPTURED, "captured", "captured");
SUBJECT(REPLACED, "replaced", "cause");
SUBJECT(REPLAYED, "replayed", "replayed");
TENSOR_SUBJECT(REBOUND, "stale");

/* A library that replays, as make_graphed_callables does, keeps the inputs where no walk looks, and fills them. */
static bool is_replayed_by_program(const struct process *process, const struct rebound_input *input)
{
    const struct frame *stack = frame_of(&process->symbols, input->replayed.stack);
    return stack->own_frame && frame_of(&process->symbols, stack->python_frame)->caller == stack->own_frame &&
           frame_of(&process->symbols, stack->own_frame)->owner == OWNER_USER;
}

/* A line that captures several times gives its variables to each graph's tensors in turn. */
static bool is_fault(const struct process *process, const struct rebound_input *input)
{
    return rebound_was_replayed(input) && (input->is_weight || (input->recording->group->recordings.count == 1 &&
                                                                is_replayed_by_program(process, input)));
}

static void find(const struct search *search, struct process *process)
{
    for (const struct rebound_input *input = process->rebound_inputs.all; input; input = input->hh.next) {
        if (!is_fault(process, input))
            continue;
        struct place captured = place_of_stack(process, input->recording->stack, input->recording->context);
        report(search, process,
               (struct sighting){.key = mix(place_key(captured), input->is_weight),
                                 .cause = input->is_weight ? "weight" : "variable",
                                 .evidence = input});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct rebound_input *input = finding->evidence;
    const struct recording *recording = input->recording;
    uint64_t others = 0;
    for (const struct rebound_input *other = finding->speaker->rebound_inputs.all; other; other = other->hh.next)
        others += other != input && other->recording == recording && other->is_weight == input->is_weight &&
                  is_fault(finding->speaker, other);
    SET_FIGURE(finding, RECORDING, recording->id);
    SET_FIGURE(finding, STEP, MAX(input->new_name->step, 1));
    SET_FIGURE(finding, OTHERS, others);
    add_tensor(finding, REBOUND, input->new_name);
    add_site(finding, REPLACED, finding->speaker, input->made);
    add_site(finding, CAPTURED, finding->speaker, (struct site){recording->stack, recording->context});
    add_site(finding, REPLAYED, finding->speaker, input->replayed);
    advise(finding, input->is_weight ? ADVICE_copy_into_weights : ADVICE_copy_into_input);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("%s was replaced by another tensor, but replays go on using the old one",
                               has_cause(finding, "weight") ? "a model's weight" : "a graph's input");
    say(wording, "in", "%s: recording %s, by step %s", who(finding), SPELLED(finding, RECORDING),
        SPELLED(finding, STEP));
    say(wording, "what", "%s%s", cite_tensor(subject_of(finding, REBOUND)),
        FIGURE(finding, OTHERS) ? format(", and %s more", SPELLED(finding, OTHERS)) : "");
    say(wording, "story", "the old tensor was captured at");
    say_site(wording, subject_of(finding, CAPTURED));
    say(wording, "", "the name has since gone to one that no graph holds, from");
    say_site(wording, subject_of(finding, REPLACED));
    say(wording, "", "replayed after that, at");
    say_site(wording, subject_of(finding, REPLAYED));
}

const struct rule_code rebound_input_rule = {.find_in_process = find, .explain = explain, .word = word};
