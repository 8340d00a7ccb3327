#include "encoder.h"

#include "definitions.h"

#include <pthread.h>
#include <string.h>

enum { MAX_VARINT = 10, MAX_RECORD_PREFIX = 1 + MAX_VARINT, THREAD_RECORD_SIZE = MAX_RECORD_PREFIX + MAX_VARINT };

static struct stream *out = &trace.main;
static uint64_t now;
static uint32_t current_thread, tickets_in_hand;
/* A bit for each of the first frames that this epoch has. They stay in the processor's cache, as definitions do not. */
static uint64_t frames_written[256];

void encoder_stamp(uint64_t microseconds, uint32_t thread)
{
    now = microseconds > now ? microseconds : now;
    current_thread = thread;
}

void encoder_take_ticket(uint32_t ticket)
{
    tickets_in_hand = ticket + 1;
}

static inline bool may_be_queued(enum record_tag tag)
{
    return tag == TAG_tensor_alloc || tag == TAG_tensor_free || tag == TAG_launch;
}

/* open and close are cancellation points, and the lock is held. */
static void next_chunk(struct stream *stream, uint32_t epoch, uint32_t flags)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int error = trace_file_next_chunk(&trace, stream, epoch, flags);
    if (error)
        recorder_give_up(error);
    pthread_setcancelstate(cancellation, NULL);
}

void encoder_next_epoch(bool closes_head)
{
    uint32_t epoch = trace.main.epoch + 1;
    if (closes_head)
        next_chunk(&trace.digest, epoch, CHUNK_OF_DIGEST);
    trace.head_is_closed = trace.digest.slot;
    memset(frames_written, 0, sizeof frames_written);
    next_chunk(&trace.main, epoch, CHUNK_OPENS_EPOCH);
}

void encoder_flush(void)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int error = trace_file_flush(&trace);
    if (error)
        recorder_give_up(error);
    pthread_setcancelstate(cancellation, NULL);
}

static inline bool is_in_digest(void)
{
    return out == &trace.digest;
}

/* Returns false if there is no more room. A digest that is full stays so, lest it keep a record without its
 * forerunners. */
static __attribute__((noinline)) bool make_room(void)
{
    if (is_in_digest() && out->chunks >= trace.most_slots / DIGEST_SHARE) {
        out->limit = out->cursor;
        return false;
    }
    if (recorder_is_on())
        next_chunk(out, trace.main.epoch, is_in_digest() ? CHUNK_OF_DIGEST : 0);
    return true;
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
    int64_t difference = (int64_t)(address - out->previous.address);
    out->previous.address = address;
    if (difference % (1 << ADDRESS_SHIFT) == 0)
        return put_number(at, zigzag(difference >> ADDRESS_SHIFT) << 1);
    return put_number(put_number(at, 1), zigzag(difference));
}

static inline uint8_t *put_handle(uint8_t *at, uint64_t handle)
{
    int64_t difference = (int64_t)(handle - out->previous.handle);
    out->previous.handle = handle;
    return put_number(at, zigzag(difference));
}

static inline uint8_t *put_text(uint8_t *at, struct text text)
{
    return mempcpy(put_number(at, text.length), text.bytes, text.length);
}

static inline uint8_t *put_prefix(uint8_t *at, enum record_tag tag)
{
    *at++ = tag;
    at = put_number(at, now - out->previous.time);
    out->previous.time = now;
    return at;
}

/* Returns where the fields go, or NULL once recording has stopped. */
static inline uint8_t *begin_record(enum record_tag tag, size_t field_bytes)
{
    if (UNLIKELY((size_t)(out->limit - out->cursor) < THREAD_RECORD_SIZE + MAX_RECORD_PREFIX + field_bytes) &&
        !make_room())
        return NULL;
    if (UNLIKELY(!recorder_is_on()))
        return NULL;
    uint8_t *at = out->cursor;
    if (UNLIKELY(out->written_thread != current_thread)) {
        out->written_thread = current_thread;
        at = put_number(put_prefix(at, TAG_thread), current_thread);
    }
    return put_prefix(at, tag);
}

static void write_definition(const struct definition *definition)
{
    if (definition->tag == TAG_string)
        encode_string(&definition->string);
    else if (definition->tag == TAG_python_frame)
        encode_python_frame(&definition->python_frame);
    else if (definition->tag == TAG_native_frame)
        encode_native_frame(&definition->native_frame);
    else
        encode_tensor_site(&definition->tensor_site);
}

/* Returns the definition if this epoch lacks it; or if the digest does, while that is being written. */
static inline struct definition *unwritten(struct definition *definition)
{
    if (UNLIKELY(is_in_digest()))
        return definition && !definition->is_lasting ? definition : NULL;
    return definition && definition->written_in != trace.main.epoch + 1 ? definition : NULL;
}

static inline void define(struct definition *definition)
{
    if (LIKELY(!definition))
        return;
    definition->is_lasting |= is_in_digest() || !trace.head_is_closed;
    if (!is_in_digest())
        definition->written_in = trace.main.epoch + 1;
    write_definition(definition);
}

static inline void define_string(uint32_t id)
{
    define(unwritten(definition_of_string(id)));
}

static inline void define_site(uint32_t id)
{
    define(unwritten(definition_of_site(id)));
}

/* Outermost first, and without recursion: the calling thread's stack may be small. */
void define_stack(uint32_t id)
{
    for (struct definition *frame; (frame = unwritten(definition_of_frame(id)));) {
        for (struct definition *caller; (caller = unwritten(definition_of_frame(frame->python_frame.caller)));)
            frame = caller;
        define(frame);
    }
}

static inline void define_usual_stack(uint64_t id)
{
    uint64_t *word = id / 64 < COUNT_OF(frames_written) && !is_in_digest() ? &frames_written[id / 64] : NULL;
    if (word && *word >> id % 64 & 1)
        return;
    define_stack(id);
    if (word)
        *word |= UINT64_C(1) << id % 64;
}

_Static_assert(offsetof(struct record_python_frame, caller) == offsetof(struct record_native_frame, caller),
               "define_stack reads the caller of either kind of frame");

/* First pass over a record's fields: write the definitions that they refer to, and bound their size. */
#define PREPARE_NUMBER(value) MAX_VARINT
#define PREPARE_ADDRESS(value) (1 + MAX_VARINT)
#define PREPARE_HANDLE(value) MAX_VARINT
#define PREPARE_TEXT(value) (MAX_VARINT + (value).length)
#define PREPARE_STRING(value) (define_string(value), MAX_VARINT)
#define PREPARE_STACK(value) (define_usual_stack(value), MAX_VARINT)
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
    void encode_##name(const struct record_##name *record) \
    { \
        uint8_t *at = begin_record(tag, prepare_##name(record)); \
        if (!at) \
            return; \
        if (may_be_queued(tag)) \
            out->tickets = tickets_in_hand; \
        fields stream_commit(out, at); \
        if (tag == TAG_fault && trace.is_buffered) \
            encoder_flush(); \
    }
#include "trace_records.def"

void encode_in_digest(enum record_tag tag, const void *record)
{
    out = &trace.digest;
    switch (tag) {
#define RECORD(tag, name, class, fields) \
    case tag: \
        encode_##name(record); \
        break;
#include "trace_records.def"
    }
    out = &trace.main;
}
