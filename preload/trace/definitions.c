#include "definitions.h"

#include "base/containers.h"
#include "state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Entries are told apart by a 64-bit hash alone: among a million of them, the odds of a clash are 1 in 10^7. */
struct table {
    struct map ids;
    LIST_OF(struct definition) entries;
};

static struct table strings, frames, sites;

/* These bound the shim's memory. Past them new names are left out and new stacks cut short, but sites are used again.
 */
enum { MOST_STRINGS = 1 << 16, MOST_STRING_BYTES = 8 << 20, MOST_FRAMES = 3 << 16, FIRST_MOST_SITES = 1 << 16 };

static size_t string_bytes, most_sites = FIRST_MOST_SITES;
static LIST_OF(uint32_t) unused_sites;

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
    if (id > TRACE_USUAL_MAX_ID) {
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
    if (id || strings.entries.count == MOST_STRINGS || string_bytes > MOST_STRING_BYTES)
        return id;
    string_bytes += length;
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

static uint32_t add_frame(uint64_t hash, struct definition definition)
{
    return frames.entries.count < MOST_FRAMES ? add(&frames, hash, definition) : definition.python_frame.caller;
}

uint32_t intern_python_frame(uint32_t caller, uint32_t file, uint32_t function, uint32_t line, uint32_t scope)
{
    uint64_t hash = hash_of(TAG_python_frame, caller, (uint64_t)file << 32 | function, (uint64_t)scope << 32 | line);
    struct record_python_frame frame = {next_id(&frames), caller, file, function, line, scope};
    return map_get(&frames.ids, hash)
               ?: add_frame(hash, (struct definition){.tag = TAG_python_frame, .python_frame = frame});
}

uint32_t intern_native_frame(uint32_t caller, uint32_t module, uint32_t build_id, uint64_t offset)
{
    uint64_t hash = hash_of(TAG_native_frame, caller, (uint64_t)module << 32 | build_id, offset);
    struct record_native_frame frame = {next_id(&frames), caller, module, build_id, offset};
    return map_get(&frames.ids, hash)
               ?: add_frame(hash, (struct definition){.tag = TAG_native_frame, .native_frame = frame});
}

static uint64_t hash_of_site(uint32_t stack, uint64_t size, uint32_t device)
{
    return mix(mix(1, size), (uint64_t)device << 32 | stack);
}

/* Tensors of ever new sizes make ever new sites. Those that no live tensor has give up their ids. */
static void collect_unused_sites(const struct map *live_sites)
{
    FOR_EACH(slot, live_sites) {
        if (slot->value)
            sites.entries.items[slot->value - 1].is_in_use = true;
    }
    for (uint32_t id = sites.entries.count; id; id--) {
        struct definition *entry = &sites.entries.items[id - 1];
        const struct record_tensor_site *site = &entry->tensor_site;
        if (!entry->is_in_use && LIST_APPEND(&unused_sites, id))
            map_take(&sites.ids, hash_of_site(site->stack, site->size, site->device));
        entry->is_in_use = false;
    }
    if (2 * unused_sites.count < most_sites)
        most_sites *= 2;
}

static __attribute__((noinline)) uint32_t add_site(uint64_t hash, struct record_tensor_site site,
                                                   const struct map *live_sites)
{
    if (!unused_sites.count && sites.entries.count >= most_sites)
        collect_unused_sites(live_sites);
    site.id = unused_sites.count ? unused_sites.items[--unused_sites.count] : next_id(&sites);
    struct definition definition = {.tag = TAG_tensor_site, .tensor_site = site};
    if (site.id == next_id(&sites))
        return add(&sites, hash, definition);
    sites.entries.items[site.id - 1] = definition;
    return map_put(&sites.ids, hash, site.id) ? site.id : 0;
}

void expect_site(uint32_t stack, uint64_t size, uint32_t device)
{
    map_expect(&sites.ids, hash_of_site(stack, size, device));
}

uint32_t intern_site(uint32_t stack, uint64_t size, uint32_t device, const struct map *live_sites)
{
    uint64_t hash = hash_of_site(stack, size, device);
    return map_get(&sites.ids, hash) ?: add_site(hash, (struct record_tensor_site){0, stack, size, device}, live_sites);
}

struct definition *definition_of_string(uint32_t id)
{
    return id ? &strings.entries.items[id - 1] : NULL;
}

struct definition *definition_of_frame(uint32_t id)
{
    return id ? &frames.entries.items[id - 1] : NULL;
}

struct definition *definition_of_site(uint32_t id)
{
    return id ? &sites.entries.items[id - 1] : NULL;
}
