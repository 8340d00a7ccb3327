/* Which buffers move, which line keeps them moving, and what to change. */
#pragma once

#include "analysis/loops.h"
#include "findings/wording.h"

/* `telling` is the recordings that show it. */
void explain_moved_inputs(struct finding *finding, const recording_list *telling);
void say_moved_inputs(struct wording *wording, const struct finding *finding);
