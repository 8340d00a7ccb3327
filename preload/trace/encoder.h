/* Turns records into bytes. Everything here needs the recorder's lock. */
#pragma once

#include "state.h"

/* Sets the time and the thread of the records that follow. */
void encoder_stamp(uint64_t microseconds, uint32_t thread);
/* The next tensor event or graph launch to be written is the queued one that has this ticket. */
void encoder_take_ticket(uint32_t ticket);
/* The head is the epochs that the size cap never drops. The digest begins where it ends. */
void encoder_next_epoch(bool closes_head);
/* For a trace that is buffered. */
void encoder_flush(void);

/* Each writes its record, after any definitions that it needs and this epoch lacks. */
#define RECORD(tag, name, class, fields) void encode_##name(const struct record_##name *record);
#include "trace_records.def"
/* Writes the record to the digest alone. */
void encode_in_digest(enum record_tag tag, const void *record);
/* Writes the frames of the stack that this epoch lacks. */
void define_stack(uint32_t id);
