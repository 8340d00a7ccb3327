#include "numbers.h"

#include "base/redact.h"
#include "python/python_locals.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <string.h>

enum { MOST_RECEIVERS = 1 << 16, MOST_NUMBERS = 1 << 15, MOST_CHANGES = 64 };

struct sighting {
    uint64_t value, recordings, first_launches;
};

static struct map receivers; /* the latest capture of each, by address */
static struct map places;    /* the index of a sighting, plus one */
static LIST_OF(struct sighting) sightings;

/* The frames further out were noted with an object that is known already. */
static bool note_receiver(const char *object, void *capture)
{
    if (receivers.count == MOST_RECEIVERS)
        map_clear(&receivers);
    return map_get(&receivers, (uintptr_t)object) != *(uint64_t *)capture &&
           map_put(&receivers, (uintptr_t)object, *(uint64_t *)capture);
}

void numbers_note_receivers(uint64_t capture)
{
    python_visit_receivers(note_receiver, &capture);
}

static void write_change(struct search *search, struct paths *paths, const struct found_number *number,
                         struct sighting before)
{
    uint32_t path = path_of(paths, search, number->node), receiver = number->node;
    const struct node *nodes = search->nodes.items;
    while ((receiver = nodes[receiver].parent) && !map_get(&receivers, (uintptr_t)nodes[receiver].object)) {
    }
    char text[LONGEST_PATH], start[LONGEST_PATH] = "";
    if (!path)
        return;
    path_spell(paths, path, text);
    if (receiver)
        path_spell(paths, nodes[receiver].path, start);
    const char *name = py_text(nodes[number->node].key);
    EMIT(number_changed, .path = intern_jobs_string(text),
         .owner = intern_jobs_string(py_text(paths->all.items[path].owner)),
         .name = name && may_record_key(name) ? intern_jobs_string(name) : 0, .is_float = number->is_float,
         .of_optimizer = nodes[receiver].kind == OBJECT_OPTIMIZER,
         .receiver_length = strncmp(text, start, strlen(start)) ? 0 : strlen(start),
         .capture = receiver ? map_get(&receivers, (uintptr_t)nodes[receiver].object) : 0,
         .recordings = before.recordings, .launches = before.first_launches);
}

void numbers_write_changes(struct search *search, struct paths *paths)
{
    size_t changes = 0;
    if (sightings.count + search->numbers.count > MOST_NUMBERS) {
        map_clear(&places);
        sightings.count = 0;
    }
    for (size_t i = 0; i < search->numbers.count; i++) {
        struct found_number *number = &search->numbers.items[i];
        struct sighting now = {number->value, totals.recordings, totals.launches};
        uint64_t known = map_get(&places, number->place);
        if (!known) {
            if (LIST_APPEND(&sightings, now))
                map_put(&places, number->place, sightings.count);
            continue;
        }
        struct sighting *before = &sightings.items[known - 1];
        if (before->value != now.value && changes++ < MOST_CHANGES &&
            search_add_leaf(search, number->leaf, &number->node))
            write_change(search, paths, number, *before);
        *before = (struct sighting){now.value, now.recordings, before->first_launches};
    }
}
