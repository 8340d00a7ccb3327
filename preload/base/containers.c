#include "containers.h"

#include "hot_path.h"

#include <stdlib.h>
#include <string.h>

static void (*on_no_memory)(void);

void containers_on_no_memory(void (*handler)(void))
{
    __atomic_store_n(&on_no_memory, handler, __ATOMIC_RELEASE);
}

static void report_no_memory(void)
{
    void (*handler)(void) = __atomic_load_n(&on_no_memory, __ATOMIC_ACQUIRE);
    if (handler)
        handler();
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return mix(0, key) & (map->capacity - 1);
}

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static RARE bool grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? 2 * map->capacity : 64, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots) {
        report_no_memory();
        return false;
    }
    FOR_EACH(slot, map) {
        *slot_for(&larger, slot->key) = *slot;
    }
    free(map->slots);
    *map = larger;
    return true;
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : 0;
}

void map_expect(const struct map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->slots[home_of(map, key)]);
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (!key || (2 * map->count >= map->capacity && !grow(map)))
        return false;
    struct map_slot *slot = slot_for(map, key);
    map->count += !slot->key;
    *slot = (struct map_slot){key, value};
    return true;
}

uint64_t map_take(struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    struct map_slot *found = slot_for(map, key);
    uint64_t value = found->value;
    if (!found->key)
        return 0;
    /* Later entries of the run move back into the hole, so that no tombstones build up. */
    size_t mask = map->capacity - 1, hole = found - map->slots;
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct map_slot){0};
    map->count--;
    return value;
}

void map_clear(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

bool list_make_room(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t larger = wanted < 16 ? 16 : 2 * wanted;
    items = reallocarray(items, larger, item_size);
    if (!items) {
        report_no_memory();
        return false;
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}
