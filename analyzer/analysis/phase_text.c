#include "phase_text.h"

#include "model/job/places.h"

const char *name_phase(const struct process *process, const struct phase *phase)
{
    if (phase->kind == PHASE_TEST)
        return phase->function;
    if (phase->kind != PHASE_LOOP)
        return *phase->function ? format("%s (%s)", phase_kind_name(phase->kind), phase->function)
                                : phase_kind_name(phase->kind);
    struct place place = place_of_stack(process, phase->loop, 0);
    bool has_function = *place.function && *place.function != '<' && place.line;
    return format("the loop %s%s%sat %s", has_function ? "in " : "", has_function ? place.function : "",
                  has_function ? " " : "", place_name(place));
}

const char *name_telling_phase(const struct process *process, const struct phase *phase)
{
    bool tells = phase && (phase->kind >= PHASE_EVALUATION || (phase->kind == PHASE_LOOP && process->phases.loops > 1));
    return tells ? name_phase(process, phase) : NULL;
}

const named_phase_list *phases_of(struct process *process)
{
    for (const struct phase *phase = process->named_phases.count ? NULL : process->phases.all; phase;
         phase = phase->hh.next)
        PUSH(&process->named_phases,
             (struct named_phase){phase_kind_name(phase->kind), name_phase(process, phase), phase->first_step,
                                  phase->last_step, phase->times, phase->microseconds});
    return &process->named_phases;
}
