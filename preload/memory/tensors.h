/* All of these need the recorder's lock. */
#pragma once

#include "trace_format.h"

/* Has the processor fetch what the next will need, which the program has pushed out of its caches. */
void tensors_expect_event(const struct queued_event *event);
void tensors_write_event(const struct queued_event *event);
/* Writes the live tensors at the start of an epoch. */
void tensors_restate(void);
void tensors_each_live_site(void (*visit)(uint32_t site));
