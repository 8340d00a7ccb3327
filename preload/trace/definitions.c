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

/* These bound the shim's memory. Names of generated code give way first, then the job's other names. Sites are used
 * again. */
enum { MOST_STRINGS = 1 << 17, MOST_STRING_BYTES = 16 << 20, FIRST_MOST_SITES = 1 << 16 };
/* Stacks are kept whole while the first share of frames lasts, and then ever shorter, each length with a share of its
 * own. A share that is used up stays so, and so a stack keeps the id that it got. */
enum { FRAMES_FOR_WHOLE_STACKS = 3 << 16, FRAMES_FOR_EACH_LENGTH = 1 << 14 };
static const size_t kept_at_each_end[] = {SIZE_MAX / 2, 12, 6, 3, 1};

static size_t frames_used[2][COUNT_OF(kept_at_each_end)]; /* by Python's stacks, and by native ones */
static unsigned full_tables;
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

static void note_full(enum full_table table)
{
    if (!(full_tables & table))
        recorder_announce_news();
    full_tables |= table;
}

unsigned definitions_full_tables(void)
{
    return full_tables;
}

static uint32_t add_string(uint64_t hash, const char *bytes, size_t length)
{
    string_bytes += length;
    char *copy = malloc(length);
    if (!copy) {
        recorder_give_up(ENOMEM);
        return 0;
    }
    struct record_string string = {next_id(&strings), {memcpy(copy, bytes, length), length}};
    uint32_t id = add(&strings, hash, (struct definition){.tag = TAG_string, .string = string});
    if (!id)
        free(copy);
    return id;
}

uint32_t intern_string(const char *string)
{
    size_t length = string ? strnlen(string, TRACE_MAX_TEXT) : 0;
    if (!length)
        return 0;
    uint64_t hash = hash_bytes(string, length);
    return map_get(&strings.ids, hash) ?: add_string(hash, string, length);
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
    bool is_generated = length > strlen("<module>") && *bytes == '<';
    size_t share = is_generated ? 4 : 1;
    if (strings.entries.count < MOST_STRINGS / share && string_bytes < MOST_STRING_BYTES / share)
        return add_string(hash, bytes, length);
    note_full(is_generated ? FULL_OF_GENERATED_NAMES : FULL_OF_NAMES);
    return intern_string(is_generated ? "<generated code>" : "<name left out>");
}

uint32_t intern_jobs_string(const char *string)
{
    return string ? intern_text(string, strlen(string)) : 0;
}

static uint64_t hash_of(enum record_tag tag, uint64_t first, uint64_t second, uint64_t third)
{
    return mix(mix(mix(mix(0, tag), first), second), third);
}

_Static_assert(offsetof(struct record_python_frame, id) == offsetof(struct record_native_frame, id) &&
                   offsetof(struct record_python_frame, caller) == offsetof(struct record_native_frame, caller),
               "either kind of frame is given its id and its caller as a Python one");

static uint64_t hash_of_frame(uint32_t caller, const struct definition *frame)
{
    const struct record_python_frame *python = &frame->python_frame;
    const struct record_native_frame *native = &frame->native_frame;
    return frame->tag == TAG_python_frame
               ? hash_of(frame->tag, caller, (uint64_t)python->file << 32 | python->function,
                         (uint64_t)python->scope << 32 | python->line)
               : hash_of(frame->tag, caller, (uint64_t)native->module << 32 | native->build_id, native->offset);
}

/* `used` is NULL if there is no room. */
static uint32_t intern_frame(uint32_t caller, struct definition frame, size_t *used)
{
    uint64_t hash = hash_of_frame(caller, &frame);
    uint32_t id = map_get(&frames.ids, hash);
    if (id || !used)
        return id;
    ++*used;
    frame.python_frame.id = next_id(&frames);
    frame.python_frame.caller = caller;
    return add(&frames, hash, frame);
}

/* Of native frames, one is kept for each module in the middle, which tells whose allocation it is. */
static bool is_left_out(const struct definition *stack, size_t count, size_t at, size_t kept)
{
    return at >= kept && count - at > kept &&
           (stack[at].tag == TAG_python_frame || stack[at].native_frame.module == stack[at + 1].native_frame.module);
}

static uint32_t intern_shortened(uint32_t caller, const struct definition *stack, size_t count, size_t kept,
                                 size_t *used)
{
    for (size_t at = 0; at < count; at++) {
        struct definition frame = stack[at];
        if (is_left_out(stack, count, at, kept)) {
            if (at > kept || frame.tag != TAG_python_frame)
                continue;
            frame.python_frame = (struct record_python_frame){.file = intern_string("<frames left out>")};
        }
        if (!(caller = intern_frame(caller, frame, used)))
            break;
    }
    return caller;
}

uint32_t intern_stack(uint32_t caller, const struct definition *stack, size_t count)
{
    for (size_t length = 0; count && length < COUNT_OF(kept_at_each_end); length++) {
        size_t *used = &frames_used[length && stack->tag == TAG_native_frame][length];
        bool has_room = *used < (length ? FRAMES_FOR_EACH_LENGTH : FRAMES_FOR_WHOLE_STACKS);
        uint32_t id = intern_shortened(caller, stack, count, kept_at_each_end[length], has_room ? used : NULL);
        if (id)
            return id;
        note_full(length + 1 < COUNT_OF(kept_at_each_end) ? FULL_OF_WHOLE_STACKS : FULL_OF_STACKS);
    }
    return caller;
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
