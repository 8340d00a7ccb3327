#include "findings/rule.h"

#include "evidence/captured_numbers.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(STEP, "step", COUNT);
TEXT_FIGURE(IS_CERTAIN, "is_certain", FLAG);
SUBJECT(NUMBER, "number", ""); /* its kind is the optimizer's name for it, if it is one of an optimizer's */
SUBJECT(CAPTURED, "captured", "cause");
SUBJECT(REPLAYED, "replayed", "replayed");

/* A variable that counts may well be another loop's, under the same name. */
static bool may_be_namesake(const struct frozen_number *frozen)
{
    return !frozen->number->record.is_float && !strpbrk(frozen->number->path, ".[");
}

static bool is_doubtful(const struct frozen_number *frozen)
{
    return may_be_namesake(frozen) || frozen->is_one_of_two;
}

static void find(const struct search *search, struct process *process)
{
    frozen_number_list all = find_frozen_numbers(process);
    FOR_EACH(frozen, &all) {
        const struct recording *recording = frozen->recording;
        report(search, process,
               (struct sighting){
                   .key = place_key(place_of_stack(process, recording->stack, recording->context)),
                   .weight = {!is_doubtful(frozen) + frozen->of_optimizer, !strcmp(frozen->number->name, "lr")},
                   .cause = frozen->of_optimizer ? "optimizer" : "variable",
                   .evidence = KEEP_COPY(*frozen)});
    }
    RELEASE(&all);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct frozen_number *frozen = finding->evidence;
    const struct recording *recording = frozen->recording;
    const char *setting = frozen->of_optimizer ? frozen->number->name : "";
    finding->severity = is_doubtful(frozen) ? SEVERITY_NOTE : SEVERITY_WARNING;
    SET_FIGURE(finding, RECORDING, recording->id);
    SET_FIGURE(finding, STEP, MAX(frozen->number->step, 1));
    SET_FIGURE(finding, IS_CERTAIN,
               *setting && file_has_trait(frame_of(&finding->speaker->symbols, frozen->stack)->file, FRAME_OPTIMIZER));
    add_subject(finding, NUMBER, frozen->number->path)->kind = setting;
    add_site(finding, CAPTURED, finding->speaker, (struct site){frozen->stack, recording->stack});
    add_site(finding, REPLAYED, finding->speaker, (struct site){recording->last_launch.stack, recording->context});
    advise(finding, !*setting                ? ADVICE_number_in_tensor
                    : !strcmp(setting, "lr") ? ADVICE_rate_on_device
                                             : ADVICE_capture_for_each_value);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *number = subject_of(finding, NUMBER);
    wording->headline = format("%s has changed, but replays keep the value that it had in the capture",
                               is_kind(number, "lr") ? "the learning rate"
                               : *number->kind       ? format("the optimizer's %s", number->kind)
                                                     : "a Python number");
    say(wording, "in", "%s: recording %s", who(finding), SPELLED(finding, RECORDING));
    say(wording, "what", "%s, which had changed by step %s", number->name, SPELLED(finding, STEP));
    say(wording, "story", "taken into the graph at");
    say_site(wording, subject_of(finding, CAPTURED));
    say(wording, "", "replayed after the change, at");
    say_site(wording, subject_of(finding, REPLAYED));
    if (!FIGURE(finding, IS_CERTAIN))
        say(wording, "risk", "that a kernel took it is inferred from its name on that line");
}

const struct rule_code frozen_value_rule = {.find_in_process = find, .explain = explain, .word = word};
