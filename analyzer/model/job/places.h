/* Frames as people know them: file, line and function. */
#pragma once

#include "process.h"

#include <stdio.h>

struct place place_of_frame(const struct process *process, uint32_t frame);
/* The line that tells a site from others: the user's innermost, unless that only calls a library's loop or an unknown
 * package. `context` stands in for a stack with no line of the user's. */
struct place place_of_stack(const struct process *process, uint32_t stack, uint32_t context);
static inline struct place place_of_site(const struct process *process, struct site site)
{
    return place_of_stack(process, site.stack, site.context);
}

/* The user's innermost line, or else a library's, and the rest of the way to it. */
struct summarized_site describe_site(const struct process *process, struct site site);
/* From now on, routes hold whole stacks. */
void choose_whole_stacks(bool wanted);
#define NEWER_THAN_RUN "  (the file is newer than the run)"
/* NULL if the file is not at hand. */
FILE *open_source(const struct process *process, struct place place, bool *is_newer_than_run);
/* The text of the line, or NULL if the file is not at hand. */
const char *source_line(const struct process *process, struct place place);
