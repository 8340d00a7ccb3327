/* Which loops of Python's source a stack lies in. Like all that rests on the text, it is inferred. */
#pragma once

#include "places.h"

/* What a loop goes through, and so ends with. */
enum loop_items { OVER_ANYTHING, OVER_LAYERS, OVER_TOKENS };

/* Of the outermost loop in the stack's call of `function`, or with NULL in the whole stack. It may be over anything if
 * a source further out is not at hand. */
enum loop_items outermost_loop(const struct process *process, uint32_t stack, const char *function);
