#include "definitions.h"

#include "containers.h"
#include "recorder.h"
#include "writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct definition {
    enum record_tag tag;
    uint32_t written_in; /* the epoch, plus one */
    union {
        struct record_string string;
        struct record_python_frame python_frame;
        struct record_native_frame native_frame;
        struct record_tensor_site tensor_site;
    };
};

/* Entries are told apart by a 64-bit hash alone: among a million of them, the odds of a clash are 1 in 10^7. */
struct table {
    struct map ids;
    LIST_OF(struct definition) entries;
};

static struct table strings, frames, sites;

uint64_t hash_bytes(const void *bytes, size_t length)
{
    return XXH3_64bits(bytes, length);
}

static uint32_t next_id(const struct table *table)
{
    return table->entries.count + 1;
}

static uint32_t add(struct table *table, uint64_t hash, struct definition definition)
{
    uint32_t id = next_id(table);
    if (id > TRACE_MAX_ID) {
        recorder_give_up(EOVERFLOW);
        return 0;
    }
    return LIST_APPEND(&table->entries, definition) && map_put(&table->ids, hash, id) ? id : 0;
}

uint32_t intern_text(const char *bytes, size_t length)
{
    if (!length)
        return 0;
    length = length < TRACE_MAX_TEXT ? length : TRACE_MAX_TEXT;
    uint64_t hash = hash_bytes(bytes, length);
    uint32_t id = map_get(&strings.ids, hash);
    if (id)
        return id;
    char *copy = malloc(length);
    if (!copy) {
        recorder_give_up(ENOMEM);
        return 0;
    }
    struct record_string string = {next_id(&strings), {memcpy(copy, bytes, length), length}};
    id = add(&strings, hash, (struct definition){.tag = TAG_string, .string = string});
    if (!id)
        free(copy);
    return id;
}

uint32_t intern_string(const char *string)
{
    return string ? intern_text(string, strlen(string)) : 0;
}

static uint64_t hash_of(enum record_tag tag, uint64_t first, uint64_t second, uint64_t third)
{
    return mix(mix(mix(mix(0, tag), first), second), third);
}

uint32_t intern_python_frame(uint32_t caller, uint32_t file, uint32_t function, uint32_t line)
{
    uint64_t hash = hash_of(TAG_python_frame, caller, (uint64_t)file << 32 | function, line);
    struct record_python_frame frame = {next_id(&frames), caller, file, function, line};
    return map_get(&frames.ids, hash)
               ?: add(&frames, hash, (struct definition){.tag = TAG_python_frame, .python_frame = frame});
}

uint32_t intern_native_frame(uint32_t caller, uint32_t module, uint32_t build_id, uint64_t offset)
{
    uint64_t hash = hash_of(TAG_native_frame, caller, (uint64_t)module << 32 | build_id, offset);
    struct record_native_frame frame = {next_id(&frames), caller, module, build_id, offset};
    return map_get(&frames.ids, hash)
               ?: add(&frames, hash, (struct definition){.tag = TAG_native_frame, .native_frame = frame});
}

uint32_t intern_site(uint32_t stack, uint64_t size, uint32_t device)
{
    uint64_t hash = hash_of(TAG_tensor_site, stack, size, device);
    struct record_tensor_site site = {next_id(&sites), stack, size, device};
    return map_get(&sites.ids, hash)
               ?: add(&sites, hash, (struct definition){.tag = TAG_tensor_site, .tensor_site = site});
}

static void write_definition(const struct definition *definition)
{
    if (definition->tag == TAG_string)
        emit_string(&definition->string);
    else if (definition->tag == TAG_python_frame)
        emit_python_frame(&definition->python_frame);
    else if (definition->tag == TAG_native_frame)
        emit_native_frame(&definition->native_frame);
    else
        emit_tensor_site(&definition->tensor_site);
}

/* Returns the definition if this epoch lacks it. */
static inline struct definition *unwritten(struct table *table, uint32_t id)
{
    struct definition *definition = id ? &table->entries.items[id - 1] : NULL;
    return definition && definition->written_in != trace.chunk->epoch + 1 ? definition : NULL;
}

static inline void define(struct definition *definition)
{
    if (LIKELY(!definition))
        return;
    definition->written_in = trace.chunk->epoch + 1;
    write_definition(definition);
}

void define_string(uint32_t id)
{
    define(unwritten(&strings, id));
}

void define_site(uint32_t id)
{
    define(unwritten(&sites, id));
}

/* Outermost first, and without recursion: the calling thread's stack may be small. */
void define_stack(uint32_t id)
{
    for (struct definition *frame; (frame = unwritten(&frames, id));) {
        for (struct definition *caller; (caller = unwritten(&frames, frame->python_frame.caller));)
            frame = caller;
        define(frame);
    }
}

_Static_assert(offsetof(struct record_python_frame, caller) == offsetof(struct record_native_frame, caller),
               "define_stack reads the caller of either kind of frame");
