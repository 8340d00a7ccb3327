#include "records.h"

#include "support/progress.h"
#include "support/words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Zeros after a chunk's last byte end any record that runs over, so that bounds are checked once per record. */
enum { PADDING = 256 };

enum flaw { FLAW_ID = 1, FLAW_LONG_TEXT = 2, FLAW_OVERRUN = 4 };

struct decoder {
    const uint8_t *at, *end;
    struct delta_state *previous;
    unsigned flaws;
};

/* Subtracting the flag of the byte before takes fewer instructions than masking each. */
static INLINED uint64_t get_number(struct decoder *decoder)
{
    uint64_t byte = *decoder->at++, value = byte;
    if (byte < 0x80)
        return value;
    value += ((byte = *decoder->at++) - 1) << 7;
    if (byte < 0x80)
        return value;
    value += ((byte = *decoder->at++) - 1) << 14;
    for (int shift = 21; byte >= 0x80 && shift < 64; shift += 7)
        value += ((byte = *decoder->at++) - 1) << shift;
    return value;
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static INLINED uint64_t get_address(struct decoder *decoder)
{
    uint64_t code = get_number(decoder);
    return decoder->previous->address +=
           UNLIKELY(code & 1) ? unzigzag(get_number(decoder)) : unzigzag(code >> 1) << ADDRESS_SHIFT;
}

static inline uint64_t get_handle(struct decoder *decoder)
{
    return decoder->previous->handle += unzigzag(get_number(decoder));
}

static inline uint32_t get_id(struct decoder *decoder)
{
    uint64_t id = get_number(decoder);
    decoder->flaws |= id > TRACE_MAX_ID ? FLAW_ID : 0;
    return id;
}

static struct text get_text(struct decoder *decoder)
{
    uint64_t length = get_number(decoder);
    if (length > TRACE_MAX_TEXT || (ptrdiff_t)length > decoder->end - decoder->at) {
        decoder->flaws |= length > TRACE_MAX_TEXT ? FLAW_LONG_TEXT : FLAW_OVERRUN;
        length = 0;
    }
    decoder->at += length;
    return (struct text){(const char *)decoder->at - length, length};
}

/* What a checksum vouches for is no damage: it was written so, and not by the shim. */
static NOT_INLINED void refuse_if_meant(const struct cursor *cursor, unsigned flaws)
{
    const struct chunk *chunk = &cursor->trace->chunks.items[cursor->next_chunk - 1];
    if (chunk->header.flags & CHUNK_SEALED && !chunk->cut && flaws & (FLAW_ID | FLAW_LONG_TEXT))
        fatal("%s: refused: it passes the limit of %s %s", cursor->trace->name,
              as_number(flaws & FLAW_ID ? TRACE_MAX_ID : TRACE_MAX_TEXT),
              flaws & FLAW_ID ? "ids" : "bytes in a string");
}

/* Even an unknown address or handle is a difference that later ones count from. */
static NOT_INLINED void skip_fields(struct decoder *decoder, const char *encodings)
{
    for (; *encodings && decoder->at <= decoder->end; encodings++) {
        if (*encodings == *ENCODING_ADDRESS)
            get_address(decoder);
        else if (*encodings == *ENCODING_HANDLE)
            get_handle(decoder);
        else if (*encodings == *ENCODING_TEXT)
            get_text(decoder);
        else
            get_number(decoder);
    }
}

enum decoded { DECODED, SKIPPED, MALFORMED };

static enum decoded decode(struct cursor *cursor, struct record *record)
{
    enum record_tag tag = *cursor->at;
    const char *stored = cursor->trace->layout->fields[tag];
    if (UNLIKELY(!stored))
        return MALFORMED;
    struct decoder decoder = {cursor->at + 1, cursor->end, &cursor->previous, 0};
    enum decoded result = DECODED;
    record->tag = tag;
    record->time = cursor->previous.time += get_number(&decoder);
    switch (tag) {
#define GET_NUMBER get_number
#define GET_ADDRESS get_address
#define GET_HANDLE get_handle
#define GET_TEXT get_text
#define GET_STRING get_id
#define GET_STACK get_id
#define GET_SITE get_id
#define ABSENT(field) _Generic(field, struct text : (struct text){"", 0}, default : 0)
#define FIELD(kind, name) decoded->name = LIKELY(*stored) ? (stored++, GET_##kind(&decoder)) : ABSENT(decoded->name);
#define RECORD(tag, name, class, fields) \
    case TAG_##name: { \
        struct record_##name *decoded = &record->name; \
        fields break; \
    }
#include "trace_records.def"
    default:
        result = SKIPPED;
    }
    if (UNLIKELY(*stored)) {
        struct decoder rest = decoder; /* so that `decoder` can stay in registers */
        skip_fields(&rest, stored);
        decoder = rest;
    }
    cursor->at = decoder.at;
    if (decoder.flaws)
        refuse_if_meant(cursor, decoder.flaws);
    return decoder.flaws || decoder.at > decoder.end ? MALFORMED : result;
}

static void note_damaged(struct cursor *cursor, const struct chunk *chunk, const char *how)
{
    trace_note_damage(cursor->trace,
                      format("the trace is damaged: the chunk at byte %" PRIu64 " %s", chunk->offset, how));
}

/* No checksum vouches for it, and damage shows only some records after it began. */
static bool is_well_formed(const struct cursor *cursor)
{
    struct cursor ahead = *cursor;
    for (struct record record; ahead.at < ahead.end;)
        if (decode(&ahead, &record) == MALFORMED)
            return false;
    return true;
}

static bool load(struct cursor *cursor, const struct chunk *chunk)
{
    size_t length = chunk->header.length;
    progress_advance(length);
    if (pread(cursor->descriptor, cursor->buffer, length, chunk->offset) != (ssize_t)length) {
        note_damaged(cursor, chunk, "cannot be read");
        return false;
    }
    if (chunk->header.flags & CHUNK_SEALED && !chunk->cut &&
        XXH3_64bits_withSeed(cursor->buffer, length, chunk->header.sequence) != chunk->header.checksum) {
        note_damaged(cursor, chunk, "fails its checksum");
        return false;
    }
    memset(cursor->buffer + length, 0, PADDING);
    cursor->at = cursor->buffer;
    cursor->end = cursor->buffer + length;
    cursor->previous = (struct delta_state){0};
    if (chunk->header.flags & CHUNK_SEALED || chunk->cut || is_well_formed(cursor))
        return true;
    note_damaged(cursor, chunk, "holds a malformed record");
    return false;
}

static bool report_gap(struct cursor *cursor, struct record *record, enum gap_kind kind)
{
    cursor->at = cursor->end;
    *record = (struct record){.tag = TAG_gap, .gap = kind};
    return true;
}

static const struct chunk *next_chunk_of(const struct cursor *cursor)
{
    return cursor->next_chunk < cursor->trace->chunks.count ? &cursor->trace->chunks.items[cursor->next_chunk] : NULL;
}

/* The digest also covers the epochs that are still whole, and cannot be followed past damage. */
static bool leave_digest(struct cursor *cursor, struct record *record, enum gap_kind kind)
{
    while (next_chunk_of(cursor) && next_chunk_of(cursor)->header.flags & CHUNK_OF_DIGEST)
        cursor->next_chunk++;
    cursor->in_digest = false;
    cursor->expected_sequence = next_chunk_of(cursor) ? next_chunk_of(cursor)->header.sequence : 0;
    return report_gap(cursor, record, kind);
}

static bool report_damage(struct cursor *cursor, struct record *record)
{
    return cursor->in_digest ? leave_digest(cursor, record, GAP_DAMAGE) : report_gap(cursor, record, GAP_DAMAGE);
}

/* Returns whether it gave a gap instead. */
static bool take_chunk(struct cursor *cursor, struct record *record, const struct chunk *chunk)
{
    if (cursor->in_digest && !(chunk->header.flags & CHUNK_OF_DIGEST))
        return leave_digest(cursor, record, GAP_SIZE_CAP_END);
    if (!cursor->in_digest && chunk->header.flags & CHUNK_OF_DIGEST) {
        cursor->in_digest = true;
        cursor->expected_sequence = 0;
        return report_gap(cursor, record, GAP_SIZE_CAP);
    }
    if (chunk->header.sequence != cursor->expected_sequence) {
        trace_note_damage(cursor->trace, format("the trace lacks chunk %u", cursor->expected_sequence));
        cursor->expected_sequence = chunk->header.sequence;
        return report_damage(cursor, record);
    }
    cursor->next_chunk++;
    cursor->expected_sequence++;
    return !load(cursor, chunk) && report_damage(cursor, record);
}

static NOT_INLINED bool report_malformed(struct cursor *cursor, struct record *record)
{
    note_damaged(cursor, &cursor->trace->chunks.items[cursor->next_chunk - 1], "holds a malformed record");
    return report_damage(cursor, record);
}

NOT_INLINED bool cursor_next(struct cursor *cursor, struct record *record)
{
    for (enum decoded result = SKIPPED; result == SKIPPED;) {
        while (cursor->at == cursor->end) {
            if (!next_chunk_of(cursor))
                return queued_next(cursor->trace, &cursor->in_queue, &cursor->previous.time, record);
            if (take_chunk(cursor, record, next_chunk_of(cursor)))
                return true;
        }
        if ((result = decode(cursor, record)) == MALFORMED)
            return report_malformed(cursor, record);
    }
    if (record->tag == TAG_tensor_site)
        cursor->in_queue.highest_site = MAX(cursor->in_queue.highest_site, record->tensor_site.id & TRACE_MAX_ID);
    if (cursor->in_digest && record->tag == TAG_epoch_begin &&
        record->epoch_begin.index >= cursor->trace->resuming_epoch)
        return leave_digest(cursor, record, GAP_SIZE_CAP_END);
    return true;
}

/* A run with a flaw in it is left to cursor_next, and so is a time that goes round. */
size_t cursor_next_tensors(struct cursor *cursor, struct tensor_event *events, size_t most)
{
    _Static_assert(TAG_tensor_alloc + 1 == TAG_tensor_free, "they are told apart by subtraction");
    struct delta_state previous = cursor->previous;
    struct decoder decoder = {cursor->at, cursor->end, &previous, 0};
    struct tensor_event *event = events;
    if (decoder.at == decoder.end || !cursor->has_usual_tensors)
        return 0;
    for (unsigned is_free; event < events + most && (is_free = *decoder.at++ - TAG_tensor_alloc) <= 1; event++) {
        event->is_free = is_free;
        if (__builtin_add_overflow(previous.time, get_number(&decoder), &previous.time))
            return 0;
        uint64_t site = get_number(&decoder);
        if (site > TRACE_MAX_ID)
            return 0;
        event->site = site;
        event->time = previous.time;
        event->address = get_address(&decoder);
    }
    decoder.at -= event < events + most; /* the tag of another kind */
    if (decoder.at > decoder.end)
        return 0;
    cursor->at = decoder.at;
    cursor->previous = previous;
    return event - events;
}

static bool is_site_and_address(const char *fields)
{
    return fields && !strcmp(fields, ENCODING_SITE ENCODING_ADDRESS);
}

struct cursor cursor_open(struct trace *trace)
{
    struct cursor cursor = {.trace = trace,
                            .has_usual_tensors = is_site_and_address(trace->layout->fields[TAG_tensor_alloc]) &&
                                                 is_site_and_address(trace->layout->fields[TAG_tensor_free]),
                            .descriptor = open(trace->path, O_RDONLY | O_CLOEXEC),
                            .buffer = malloc(trace->header.chunk_size + PADDING)};
    if (cursor.descriptor < 0 || !cursor.buffer)
        fatal("%s: %s", trace->name, strerror(errno));
    progress_begin(trace->size);
    return cursor;
}

void cursor_close(struct cursor *cursor)
{
    progress_end();
    close(cursor->descriptor);
    free(cursor->buffer);
}
