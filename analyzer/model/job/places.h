/* Frames as people know them: file, line and function. */
#pragma once

#include "process.h"

struct place place_of_frame(const struct process *process, uint32_t frame);
/* The user's own frame, or else that of `context`, or else the innermost one. */
struct place own_place(const struct process *process, uint32_t stack, uint32_t context);
static inline struct place place_of_site(const struct process *process, struct site site)
{
    return own_place(process, site.stack, site.context);
}

/* The user's frames that led to own_place, innermost first: "train.py:60, train.py:95". NULL if there are none. */
const char *own_callers(const struct process *process, uint32_t stack, uint32_t context);
/* The text of the line, or NULL if the file is not at hand. */
const char *source_line(const struct process *process, struct place place);
