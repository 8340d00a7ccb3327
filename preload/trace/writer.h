/* How the layers above write a record: to the trace, and to the digest too if it must outlast its epoch. */
#pragma once

#include "digest.h"
#include "encoder.h"

#define RECORD(tag, name, class, fields) \
    static inline void emit_##name(const struct record_##name *record) \
    { \
        encode_##name(record); \
        if (digest_may_want(tag) && UNLIKELY(trace.head_is_closed) && recorder_is_on()) \
            digest_offer(tag, record); \
    }
#include "trace_records.def"

/* Needs the recorder's lock: EMIT(launch, .recording = 3) */
#define EMIT(name, ...) emit_##name(&(struct record_##name){__VA_ARGS__})
/* Likewise, for a caller that does not hold the lock. The fields are evaluated under it. */
#define EMIT_ALONE(name, ...) (recorder_enter() ? (EMIT(name, __VA_ARGS__), recorder_leave()) : (void)0)
