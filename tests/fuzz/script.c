#include "script.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LEAST_CHUNK_SIZE = 4 << 10, MOST_CHUNKS = 8 };

const struct layout layouts[TAGS] = {
    [TAG_chunk] = {"chunk", "", {{IS_NUMBER, "flags"}, {IS_NUMBER, "missing"}, {IS_NUMBER, "index"}}},
#define FIELD(kind, name) {IS_##kind, #name},
#define RECORD(tag, name, class, fields) [tag] = {#name, #class, {fields}},
#include "trace_records.def"
};

/* The digest's chunks are numbered apart from the others. */
static uint32_t *next_in_stream(uint32_t next[2], uint64_t flags)
{
    return &next[(flags & CHUNK_OF_DIGEST) != 0];
}

/* ---- Reading */

static uint64_t take_number(struct text *rest)
{
    uint64_t number = 0;
    for (int shift = 0; rest->length && shift < 64; shift += 7) {
        uint8_t byte = *rest->bytes++;
        rest->length--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static struct text take_bytes(struct text *rest, uint64_t length)
{
    struct text taken = {rest->bytes, MIN(length, rest->length)};
    *rest = (struct text){rest->bytes + taken.length, rest->length - taken.length};
    return taken;
}

static uint64_t signed_from(uint64_t code)
{
    return code & 1 ? ~(code >> 1) : code >> 1;
}

static uint64_t take_field(struct text *rest, enum field_kind kind, struct delta_state *last)
{
    uint64_t code = take_number(rest);
    if (kind == IS_ADDRESS)
        return last->address += code & 1 ? signed_from(take_number(rest)) : signed_from(code >> 1) << ADDRESS_SHIFT;
    return kind == IS_HANDLE ? last->handle += signed_from(code) : code;
}

static void read_records(struct script *script, struct text rest)
{
    struct delta_state last = {0};
    while (rest.length && *rest.bytes != TAG_chunk && layouts[(uint8_t)*rest.bytes].name) {
        struct entry entry = {.tag = *take_bytes(&rest, 1).bytes};
        entry.pause = take_number(&rest);
        FOR_EACH_FIELD(field, entry.tag) {
            enum field_kind kind = layouts[entry.tag].fields[field].kind;
            entry.values[field] = take_field(&rest, kind, &last);
            if (kind == IS_TEXT)
                entry.text = take_bytes(&rest, entry.values[field]);
        }
        PUSH(&script->entries, entry);
    }
}

struct script script_read(struct text file)
{
    struct script script = {0};
    if (!is_trace(file) || file.length < sizeof script.header)
        return script;
    memcpy(&script.header, file.bytes, sizeof script.header);
    struct chunk_header chunk;
    for (uint32_t slot = 0, next[2] = {0}; slot < MOST_CHUNKS; slot++) {
        struct text rest = file;
        take_bytes(&rest, slot ? (uint64_t)slot * script.header.chunk_size : script.header.header_size);
        if (rest.length < sizeof chunk)
            break;
        memcpy(&chunk, take_bytes(&rest, sizeof chunk).bytes, sizeof chunk);
        uint32_t *expected = next_in_stream(next, chunk.flags);
        PUSH(&script.entries,
             (struct entry){.tag = TAG_chunk, .values = {chunk.flags, chunk.sequence - *expected, chunk.epoch}});
        *expected = chunk.sequence + 1;
        read_records(&script, take_bytes(&rest, chunk.length));
    }
    return script;
}

/* ---- Writing */

static void put_number(byte_list *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        PUSH(bytes, (char)(number | 0x80));
    PUSH(bytes, (char)number);
}

static void put_difference(byte_list *bytes, uint64_t value, uint64_t *last, bool is_address)
{
    int64_t difference = (int64_t)(value - *last);
    bool is_round = is_address && !(difference % (1 << ADDRESS_SHIFT));
    difference >>= is_round ? ADDRESS_SHIFT : 0;
    if (is_address && !is_round)
        put_number(bytes, 1);
    put_number(bytes, ((uint64_t)difference << 1 ^ (uint64_t)(difference >> 63)) << is_round);
    *last = value;
}

static void put_record(byte_list *bytes, const struct entry *entry, struct delta_state *last)
{
    PUSH(bytes, (char)entry->tag);
    put_number(bytes, entry->pause);
    FOR_EACH_FIELD(field, entry->tag) {
        enum field_kind kind = layouts[entry->tag].fields[field].kind;
        uint64_t value = entry->values[field];
        if (kind == IS_ADDRESS || kind == IS_HANDLE)
            put_difference(bytes, value, kind == IS_ADDRESS ? &last->address : &last->handle, kind == IS_ADDRESS);
        else
            put_number(bytes, kind == IS_TEXT ? entry->text.length : kind == IS_NUMBER ? value : value & TRACE_MAX_ID);
        if (kind == IS_TEXT)
            append(bytes, entry->text.bytes, entry->text.length);
    }
}

/* From version 3 on it says which fields the records have. */
static byte_list layout_table(const struct trace_header *header)
{
    byte_list rows = {0}, table = {0};
    if (header->version < 3)
        return table;
    for (size_t tag = 0; tag < TAGS; tag++) {
        if (!own_layout.fields[tag])
            continue;
        PUSH(&rows, (char)tag);
        append(&rows, own_layout.fields[tag], strlen(own_layout.fields[tag]) + 1);
    }
    append(&table, &(struct layout_header){rows.count, XXH3_64bits(rows.items, rows.count)},
           sizeof(struct layout_header));
    append(&table, rows.items, rows.count);
    RELEASE(&rows);
    return table;
}

void script_write(const struct script *script, byte_list *file)
{
    struct {
        struct chunk_header header;
        byte_list records;
    } chunks[MOST_CHUNKS] = {{.header.flags = CHUNK_OPENS_EPOCH}}, *chunk = chunks;
    struct trace_header header = script->header;
    struct delta_state last = {0};
    uint32_t next[2] = {0};
    header.version = MAX(1, MIN(header.version, TRACE_VERSION));
    byte_list table = layout_table(&header);
    header.header_size = sizeof header + table.count;
    header.chunk_size = LEAST_CHUNK_SIZE;
    FOR_EACH(entry, &script->entries) {
        if (entry->tag != TAG_chunk) {
            put_record(&chunk->records, entry, &last);
        } else if (entry == script->entries.items || chunk + 1 < chunks + MOST_CHUNKS) {
            uint32_t *sequence = next_in_stream(next, entry->values[0]);
            chunk += entry != script->entries.items;
            *sequence += entry->values[1];
            chunk->header =
                (struct chunk_header){.flags = entry->values[0], .sequence = (*sequence)++, .epoch = entry->values[2]};
            last = (struct delta_state){0};
        }
        header.chunk_size = MAX(header.chunk_size, chunk->records.count + header.header_size + sizeof chunk->header);
    }
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    header.slots = chunk - chunks + 1;
    append(file, &header, sizeof header);
    append(file, table.items, table.count);
    RELEASE(&table);
    for (chunk = chunks; chunk < chunks + header.slots; chunk++) {
        chunk->header.magic = TRACE_CHUNK_MAGIC;
        chunk->header.length = chunk->records.count;
        chunk->header.checksum =
            XXH3_64bits_withSeed(chunk->records.items, chunk->records.count, chunk->header.sequence);
        EXTEND(file, (size_t)(chunk - chunks) * header.chunk_size);
        append(file, &chunk->header, sizeof chunk->header);
        append(file, chunk->records.items, chunk->records.count);
        RELEASE(&chunk->records);
    }
}
