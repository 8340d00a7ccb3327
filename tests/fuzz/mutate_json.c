/* Changes values in a summary or a baseline. */
#include "mutate.h"

#include <jansson.h>

/* Where a value lies: under a key of an object, or at an index of an array. */
struct spot {
    json_t *holder, *value;
    const char *key;
    size_t index;
};

typedef VECTOR(struct spot) spot_list;

static void list_spots(json_t *holder, spot_list *spots)
{
    struct spot spot = {.holder = holder};
    json_array_foreach(holder, spot.index, spot.value) {
        PUSH(spots, spot);
        list_spots(spot.value, spots);
    }
    json_object_foreach(holder, spot.key, spot.value) {
        PUSH(spots, spot);
        list_spots(spot.value, spots);
    }
}

static struct spot any_spot(json_t *document)
{
    spot_list spots = {0};
    list_spots(document, &spots);
    struct spot spot = spots.count ? spots.items[below(spots.count)] : (struct spot){0};
    RELEASE(&spots);
    return spot;
}

static json_t *odd_value(json_t *usual)
{
    if (json_is_string(usual) && below(8)) {
        struct text text = odd_text((struct text){json_string_value(usual), json_string_length(usual)});
        return json_stringn(text.bytes, text.length);
    }
    return below(16)  ? json_integer((json_int_t)odd_number(json_integer_value(usual)))
           : below(2) ? json_real(below(2) ? 1e300 : -0.5)
                      : json_boolean(below(2));
}

/* Summaries leave out what is 0, so the key may be one that the object lacks. */
static void add_key(json_t *object, const char *key)
{
    struct text other = odd_text((struct text){key, strlen(key)});
    json_object_setn_new(object, other.bytes, other.length, odd_value(NULL));
}

static void change(struct spot spot, struct spot borrowed)
{
    uint64_t kind = below(10);
    if (!kind)
        spot.key ? json_object_del(spot.holder, spot.key) : json_array_remove(spot.holder, spot.index);
    else if (kind < 3 && json_is_array(spot.value))
        json_array_append_new(spot.value, json_deep_copy(json_array_get(spot.value, 0)));
    else if (kind < 5 && !spot.key)
        json_array_append_new(spot.holder, json_deep_copy(spot.value));
    else if (kind == 1 && borrowed.key)
        json_object_set_new(spot.holder, borrowed.key, json_deep_copy(borrowed.value));
    else if (kind < 4)
        add_key(spot.holder, spot.key);
    else if (spot.key)
        json_object_set_new(spot.holder, spot.key, odd_value(spot.value));
    else
        json_array_set_new(spot.holder, spot.index, odd_value(spot.value));
}

static int take_output(const char *bytes, size_t length, void *changed)
{
    append(changed, bytes, length);
    return 0;
}

void mutate_json(byte_list *changed, struct text file, struct text donor)
{
    json_t *document = json_loadb(file.bytes, file.length, 0, NULL);
    json_t *other = json_loadb(donor.bytes, donor.length, 0, NULL);
    for (uint64_t left = 1 + below(4); left--;) {
        struct spot spot = any_spot(document);
        if (spot.holder)
            change(spot, any_spot(other));
    }
    if (json_dump_callback(document, take_output, changed, JSON_COMPACT))
        append(changed, donor.bytes, donor.length);
    json_decref(document);
    json_decref(other);
}
