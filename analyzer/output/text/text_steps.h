#pragma once

#include "speed/steps_view.h"

/* Unless `everything` is set, only the longest phases and the dearest lines. */
void print_steps(const struct steps_view *view, bool everything);
