/* Encodes records. Everything here needs the recorder's lock. */
#pragma once

#include "trace_file.h"

extern struct trace_file trace;

/* Sets the time and the thread of the records that follow. */
void writer_stamp(uint64_t microseconds, uint32_t thread);
void writer_next_chunk(bool opens_epoch);

#define RECORD(tag, name, class, fields) void emit_##name(const struct record_##name *record);
#include "trace_records.def"

/* Writes a record, after any definitions that it needs and this epoch lacks: EMIT(launch, .recording = 3) */
#define EMIT(name, ...) emit_##name(&(struct record_##name){__VA_ARGS__})
/* Likewise, for a caller that does not hold the lock. The fields are evaluated under it. */
#define EMIT_ALONE(name, ...) (recorder_enter() ? (EMIT(name, __VA_ARGS__), recorder_leave()) : (void)0)
