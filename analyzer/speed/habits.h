/* What a line does in most steps, for the notes that put a price on it. */
#pragma once

#include "model/job/process.h"

struct line_habit {
    struct site site;
    uint64_t per_step, of_all_lines; /* the latter is the same count for the whole step */
    uint64_t step_microseconds;
};

/* The line that does most of it. `per_step` is 0 if there is none, or the run is too short to tell. */
struct line_habit strongest_habit(const struct process *process, enum habit_kind kind);
/* A library's loop has work of its own around the model, a server leaves attention and sampling out on purpose, and a
 * compiler tries kernels out. */
bool is_eager_by_design(const struct frame *stack);
/* The percentage of a step that this much time is, up to 100. */
uint64_t share_of_step(uint64_t microseconds, uint64_t step_microseconds);
