/* All of these need the recorder's lock. */
#pragma once

#include "trace_format.h"

void tensors_write_event(const struct queued_event *event);
/* Writes the live tensors at the start of an epoch. */
void tensors_restate(void);
void tensors_each_live_site(void (*visit)(uint32_t site));
