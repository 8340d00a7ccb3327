/* The events that were still in the shim's queue when its process was killed, or that are there now. */
#pragma once

#include "records.h"

/* Fills in trace->queued, once the chunks are listed. */
void queued_load(struct trace *trace, int descriptor);
/* Gives the records that the shim would have made of them. */
bool queued_next(struct cursor *cursor, struct record *record);
