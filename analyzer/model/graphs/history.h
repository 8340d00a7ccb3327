/* The recording history: every executable, in its group. */
#pragma once

#include "captures.h"
#include "gpu_time.h"
#include "model/steps/steps.h"

struct history {
    VECTOR(struct recording *) recordings; /* in order of id */
    VECTOR(struct group *) groups;
    struct group_entry *groups_by_site;
    uint32_t test; /* its name, if a test is under way: each has groups of its own */
    struct captured_size *sizes;
    struct gpu_time gpu;
};

/* NULL if it was lost with a damaged chunk. */
struct recording *history_find(const struct history *history, uint64_t id);
struct captured_size *history_size(struct history *history, const char *name, uint64_t value);
/* Gives the recording its group, and its place on the clocks. */
void history_add(struct history *history, struct recording *recording, const struct symbols *symbols,
                 const struct steps *steps);
void history_note_inputs(const struct history *history, struct recording *recording, const struct symbols *symbols);
void history_note_launch(struct recording *recording, const struct frame *stack, const struct steps *steps);
