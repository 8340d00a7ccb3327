/* The phase that a finding belongs to, if the run has several. */
#pragma once

#include "analysis/phase_text.h"
#include "findings/wording.h"

SUBJECT(PHASE, "phase", "");

static inline void add_phase(struct finding *finding, const struct phase *phase)
{
    const char *name = name_telling_phase(finding->speaker, phase);
    if (name)
        add_subject(finding, PHASE, name);
}

static inline void say_phase(struct wording *wording, const struct finding *finding)
{
    if (has_subject(finding, PHASE))
        say(wording, "phase", "%s", subject_of(finding, PHASE)->name);
}
