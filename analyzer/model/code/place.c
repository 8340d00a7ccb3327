#include "place.h"

#include <inttypes.h>

const char *place_name(struct place place)
{
    if (!*place.file)
        return "an unknown place";
    if (place.line)
        return format("%s:%" PRIu64, base_name(place.file), place.line);
    return *place.function ? format("%s in %s", place.function, base_name(place.file)) : base_name(place.file);
}

bool same_place(struct place a, struct place b)
{
    return a.line == b.line && !strcmp(a.file, b.file) && (a.line || !strcmp(a.function, b.function));
}

uint64_t place_key(struct place place)
{
    return mix(hash_string(place.file), place.line ?: hash_string(place.function));
}
