#include "records.h"

#include "queued.h"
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

static inline uint64_t get_number(struct decoder *decoder)
{
    uint64_t byte = *decoder->at++, value = byte & 0x7f;
    for (int shift = 7; byte >= 0x80 && shift < 64; shift += 7) {
        byte = *decoder->at++;
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint64_t get_address(struct decoder *decoder)
{
    uint64_t code = get_number(decoder);
    return decoder->previous->address +=
           code & 1 ? unzigzag(get_number(decoder)) : unzigzag(code >> 1) << ADDRESS_SHIFT;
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

static INLINED bool decode(struct cursor *cursor, struct record *record, enum record_tag tag)
{
    struct decoder decoder = {cursor->at + 1, cursor->end, &cursor->previous, 0};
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
#define FIELD(kind, name) decoded->name = GET_##kind(&decoder);
#define RECORD(tag, name, class, fields) \
    case TAG_##name: { \
        struct record_##name *decoded = &record->name; \
        fields break; \
    }
#include "trace_records.def"
    default:
        return false;
    }
    cursor->at = decoder.at;
    if (decoder.flaws)
        refuse_if_meant(cursor, decoder.flaws);
    return !decoder.flaws && decoder.at <= decoder.end;
}

static void note_damaged(struct cursor *cursor, const struct chunk *chunk, const char *how)
{
    trace_note_damage(cursor->trace,
                      format("the trace is damaged: the chunk at byte %" PRIu64 " %s", chunk->offset, how));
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
    return true;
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
        return leave_digest(cursor, record, GAP_THINNED_END);
    if (!cursor->in_digest && chunk->header.flags & CHUNK_OF_DIGEST) {
        cursor->in_digest = true;
        cursor->expected_sequence = 0;
        return report_gap(cursor, record, GAP_THINNED);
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

static NOT_INLINED bool next_of_any_kind(struct cursor *cursor, struct record *record)
{
    while (cursor->at == cursor->end) {
        if (!next_chunk_of(cursor))
            return queued_next(cursor, record);
        if (take_chunk(cursor, record, next_chunk_of(cursor)))
            return true;
    }
    if (!decode(cursor, record, *cursor->at))
        return report_malformed(cursor, record);
    if (record->tag == TAG_tensor_site)
        cursor->highest_site = MAX(cursor->highest_site, record->tensor_site.id & TRACE_MAX_ID);
    if (cursor->in_digest && record->tag == TAG_epoch_begin &&
        record->epoch_begin.index >= cursor->trace->resuming_epoch)
        return leave_digest(cursor, record, GAP_THINNED_END);
    return true;
}

/* The two commonest kinds each get a decoder with the tag compiled in. */
bool cursor_next(struct cursor *cursor, struct record *record)
{
    uint8_t tag = cursor->at == cursor->end ? 0 : *cursor->at;
    if (tag == TAG_tensor_alloc)
        return decode(cursor, record, TAG_tensor_alloc) || report_malformed(cursor, record);
    if (tag == TAG_tensor_free)
        return decode(cursor, record, TAG_tensor_free) || report_malformed(cursor, record);
    return next_of_any_kind(cursor, record);
}

struct cursor cursor_open(struct trace *trace)
{
    struct cursor cursor = {.trace = trace,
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
