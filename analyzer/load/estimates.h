/* The shim knows no steps, so those that the size cap dropped are estimated at the rate of the last that were seen. */
#pragma once

#include "loader.h"

/* The step and the pass at that value of the trace's clock of work. */
struct rounds estimate_at(const struct loader *loader, uint64_t clock);
/* Likewise on a group's own clocks. */
struct rounds rounds_at(const struct loader *loader, const struct group *group, struct rounds when);
struct rounds later_of(struct rounds a, struct rounds b);
/* Moves the process's steps on to where its totals have got. */
void estimate_steps(struct loader *loader);
/* Sets the clocks of its group, whose launches were not seen. */
void load_place_in_dropped_part(struct loader *loader, struct recording *recording);
