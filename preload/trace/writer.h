/* Encodes records. Everything here needs the recorder's lock. */
#pragma once

#include "trace_file.h"

extern struct trace_file trace;

/* Sets the time and the thread of the records that follow. */
void writer_stamp(uint64_t microseconds, uint32_t thread);
/* The next tensor event or graph launch to be written is the queued one that has this ticket. */
void writer_take_ticket(uint32_t ticket);
/* The head is the epochs that the size cap never drops. The digest begins where it ends. */
void writer_next_epoch(bool closes_head);
/* For a trace that is buffered. */
void writer_flush(void);
/* Writes the record to the digest alone. */
void writer_digest(enum record_tag tag, const void *record);
bool writer_is_in_digest(void);

#define RECORD(tag, name, class, fields) void emit_##name(const struct record_##name *record);
#include "trace_records.def"

/* Writes a record, after any definitions that it needs and this epoch lacks: EMIT(launch, .recording = 3) */
#define EMIT(name, ...) emit_##name(&(struct record_##name){__VA_ARGS__})
/* Likewise, for a caller that does not hold the lock. The fields are evaluated under it. */
#define EMIT_ALONE(name, ...) (recorder_enter() ? (EMIT(name, __VA_ARGS__), recorder_leave()) : (void)0)
