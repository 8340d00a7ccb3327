/* The shim's two containers. When memory runs out they call the handler, if one is set, and report failure. */
#pragma once

#include "shim.h"

#include <stddef.h>

void containers_on_no_memory(void (*handler)(void));

/* A hash table from keys other than 0 to values other than 0. All zeros is an empty one. */
struct map {
    struct map_slot {
        uint64_t key, value;
    } * slots;
    size_t capacity, count;
};

uint64_t map_get(const struct map *map, uint64_t key);
/* Has the processor fetch the key's place. */
void map_expect(const struct map *map, uint64_t key);
bool map_put(struct map *map, uint64_t key, uint64_t value);
/* Returns the value that was removed, or 0. */
uint64_t map_take(struct map *map, uint64_t key);
/* Empties it, and frees its memory. */
void map_clear(struct map *map);

#define FOR_EACH(slot, map) \
    for (const struct map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; slot++) \
        if (slot->key)

#define LIST_OF(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

bool list_make_room(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

#define LIST_RESERVE(list, wanted) list_make_room(&(list)->items, &(list)->capacity, wanted, sizeof *(list)->items)
#define LIST_APPEND(list, item) \
    (LIST_RESERVE(list, (list)->count + 1) && ((list)->items[(list)->count++] = (item), true))
