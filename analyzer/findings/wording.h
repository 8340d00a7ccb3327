/* The sentences of a finding, and the means to make them. Nothing here knows of terminals or JSON. */
#pragma once

#include "finding.h"
#include "support/words.h"

/* A line with an empty label goes on from the one above. */
struct finding_line {
    const char *label, *text;
};

struct wording {
    const char *headline;
    VECTOR(struct finding_line) lines;
    bool has_advice;
};

PRINTF(3) void say(struct wording *wording, const char *label, const char *format, ...);
/* "train.py:60  loss = ...", or the name alone if the source was not at hand. */
const char *cite(const struct subject *subject);
/* Indented lines for where the work happened, if that is in a package. */
void say_deeper_lines(struct wording *wording, const struct subject *subject);
/* Those, after one for the subject's place, and before its callers and its NVTX range. */
void say_site(struct wording *wording, const struct subject *subject);
/* Nothing, without --stacks. */
void say_stacks(struct wording *wording, const struct finding *finding);
/* The advice ends a finding, unless the rule says it earlier. */
void say_advice(struct wording *wording, const struct finding *finding);

/* "1,024", "1.5 MiB", "12 ms" */
const char *spell(enum unit unit, uint64_t value);
#define SPELLED(owner, type) spell((type).unit, FIGURE(owner, type))
#define COUNTED(owner, type, noun) counted(FIGURE(owner, type), noun)
/* "ranks 0-3" */
const char *who(const struct finding *finding);
/* "steps 2-5, 51-53" */
const char *name_steps(const number_list *steps);
