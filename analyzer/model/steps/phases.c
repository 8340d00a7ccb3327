#include "phases.h"

enum { MOST_SPANS = 4096 };

const char *phase_kind_name(enum phase_kind kind)
{
    return (const char *[]){"start-up",   "training", "serving", "idle",      "loop", "evaluation",
                            "checkpoint", "warm-up",  "trial",   "benchmark", "test"}[kind];
}

void phases_finish(struct phases *phases, uint64_t time)
{
    if (!phases->current)
        return;
    time = MAX(time, phases->since);
    phases->current->microseconds += time - phases->since;
    if (phases->spans.count < MOST_SPANS)
        PUSH(&phases->spans, (struct phase_span){phases->current, phases->since, time});
    phases->since = time;
    phases->current = NULL;
    phases->sign = 0;
}

static void switch_to(struct phases *phases, struct phase wanted, uint64_t step, uint64_t time)
{
    struct phase *phase = TABLE_ENSURE(phases->all, mix(mix(hash_string(wanted.function), wanted.kind), wanted.loop));
    if (phase == phases->current)
        return;
    phases_finish(phases, time);
    if (!phase->times++) {
        phase->kind = wanted.kind;
        phase->function = wanted.function;
        phase->loop = wanted.loop;
        phase->first_step = phase->last_step = step;
        phases->loops += wanted.kind == PHASE_LOOP;
    }
    phases->current = phase;
}

/* pytest's name is known only from a capture on, and stays after the test has ended. */
static const char *name_function(const struct phases *phases, const struct frame *frame)
{
    const char *test = frame->phase == PHASE_TEST && phases->test ? phases->test : "";
    return starts_with(test, frame->function) && test[strlen(frame->function)] == '[' ? test : frame->function;
}

void phases_enter(struct phases *phases, const struct symbols *symbols, const struct steps *steps,
                  const struct frame *stack, uint64_t time)
{
    struct phase wanted = {.function = ""};
    if (stack->phase_frame)
        wanted = (struct phase){.kind = stack->phase,
                                .function = name_function(phases, frame_of(symbols, stack->phase_frame))};
    else if (!steps->loop)
        wanted.kind = PHASE_START_UP;
    else if (steps->optimizer)
        wanted.kind = steps->evaluates ? PHASE_EVALUATION : PHASE_TRAINING;
    else if (steps_are_engines(steps))
        wanted.kind = PHASE_SERVING;
    else
        wanted = (struct phase){.kind = PHASE_LOOP, .function = "", .loop = steps->loop - 1};
    switch_to(phases, wanted, steps->step, time);
}

void phases_note_idle(struct phases *phases, uint64_t step, uint64_t since)
{
    switch_to(phases, (struct phase){.kind = PHASE_IDLE, .function = ""}, step, since);
    phases->current->last_step = step;
}

/* "tests/test_model.py::test_decoding[8] (call)" gives "test_decoding[8]". */
void phases_note_test(struct phases *phases, const char *name)
{
    const char *end = strrchr(name, '(') ?: strchr(name, '\0'), *parameters = strchrnul(name, '[');
    for (const char *colons; (colons = strstr(name, "::")) && colons < MIN(parameters, end);)
        name = colons + strlen("::");
    phases->test = *name ? format("%.*s", (int)MAX(end - name - (*end == '('), 0), name) : NULL;
    phases->sign = 0;
}
