#include "writer.h"

#include "definitions.h"
#include "recorder.h"

#include <pthread.h>
#include <string.h>

enum { MAX_VARINT = 10, MAX_RECORD_PREFIX = 1 + MAX_VARINT, THREAD_RECORD_SIZE = MAX_RECORD_PREFIX + MAX_VARINT };

struct trace_file trace;

static struct delta_state previous;
static uint64_t now;
static uint32_t current_thread, written_thread;

void writer_stamp(uint64_t microseconds, uint32_t thread)
{
    now = microseconds > now ? microseconds : now;
    current_thread = thread;
}

void writer_next_chunk(bool opens_epoch)
{
    int cancellation; /* open and close are cancellation points, and the lock is held */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int error = trace_file_next_chunk(&trace, opens_epoch);
    if (error)
        recorder_give_up(error);
    previous = (struct delta_state){0};
    written_thread = 0;
    pthread_setcancelstate(cancellation, NULL);
}

static inline uint8_t *put_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

/* An even number is a scaled difference. The number 1 is followed by a difference in bytes. */
static inline uint8_t *put_address(uint8_t *at, uint64_t address)
{
    int64_t difference = (int64_t)(address - previous.address);
    previous.address = address;
    if (difference % (1 << ADDRESS_SHIFT) == 0)
        return put_number(at, zigzag(difference >> ADDRESS_SHIFT) << 1);
    return put_number(put_number(at, 1), zigzag(difference));
}

static inline uint8_t *put_handle(uint8_t *at, uint64_t handle)
{
    int64_t difference = (int64_t)(handle - previous.handle);
    previous.handle = handle;
    return put_number(at, zigzag(difference));
}

static inline uint8_t *put_text(uint8_t *at, struct text text)
{
    return mempcpy(put_number(at, text.length), text.bytes, text.length);
}

static inline uint8_t *put_prefix(uint8_t *at, enum record_tag tag)
{
    *at++ = tag;
    at = put_number(at, now - previous.time);
    previous.time = now;
    return at;
}

/* Returns where the fields go, or NULL once recording has stopped. */
static inline uint8_t *begin_record(enum record_tag tag, size_t field_bytes)
{
    if (UNLIKELY((size_t)(trace.limit - trace.cursor) < THREAD_RECORD_SIZE + MAX_RECORD_PREFIX + field_bytes) &&
        recorder_is_on())
        writer_next_chunk(false);
    if (UNLIKELY(!recorder_is_on()))
        return NULL;
    uint8_t *at = trace.cursor;
    if (UNLIKELY(written_thread != current_thread)) {
        written_thread = current_thread;
        at = put_number(put_prefix(at, TAG_thread), current_thread);
    }
    return put_prefix(at, tag);
}

/* First pass over a record's fields: write the definitions that they refer to, and bound their size. */
#define PREPARE_NUMBER(value) MAX_VARINT
#define PREPARE_ADDRESS(value) (1 + MAX_VARINT)
#define PREPARE_HANDLE(value) MAX_VARINT
#define PREPARE_TEXT(value) (MAX_VARINT + (value).length)
#define PREPARE_STRING(value) (define_string(value), MAX_VARINT)
#define PREPARE_STACK(value) (define_stack(value), MAX_VARINT)
#define PREPARE_SITE(value) (define_site(value), MAX_VARINT)
#define FIELD(kind, name) bytes += PREPARE_##kind(record->name);
#define RECORD(tag, name, class, fields) \
    static inline size_t prepare_##name(const struct record_##name *record) \
    { \
        size_t bytes = 0; \
        (void)record; \
        fields return bytes; \
    }
#include "trace_records.def"

#define PUT_NUMBER put_number
#define PUT_ADDRESS put_address
#define PUT_HANDLE put_handle
#define PUT_TEXT put_text
#define PUT_STRING put_number
#define PUT_STACK put_number
#define PUT_SITE put_number
#define FIELD(kind, name) at = PUT_##kind(at, record->name);
#define RECORD(tag, name, class, fields) \
    void emit_##name(const struct record_##name *record) \
    { \
        uint8_t *at = begin_record(tag, prepare_##name(record)); \
        if (!at) \
            return; \
        fields trace_file_commit(&trace, at); \
    }
#include "trace_records.def"
