#include "blame.h"

/* What set a fault off comes before where it showed. Other roles follow these, in the finding's own order. */
static const char *const roles[] = {"cause", "freed", "missed", "forked", "allocated", "moved", "replayed", "failed"};

static void add_once(location_list *locations, struct location location)
{
    bool is_new = *location.role && *location.place.file;
    FOR_EACH(known, locations) {
        is_new &= !same_place(known->place, location.place) || strcmp(known->role, location.role) != 0;
    }
    if (is_new)
        PUSH(locations, location);
}

/* An unknown package may be the user's own, so its line is a location too. */
location_list locations_of(const struct finding *finding)
{
    location_list locations = {0};
    FOR_EACH_SUBJECT(subject, finding) {
        add_once(&locations, (struct location){subject->type.role, subject->place, &subject->route});
        add_once(&locations, (struct location){subject->type.role, subject->route.package.place, &subject->route});
    }
    return locations;
}

static size_t remoteness(const struct location *location)
{
    size_t rank = 0;
    while (rank < COUNT_OF(roles) && strcmp(roles[rank], location->role) != 0)
        rank++;
    return rank;
}

location_list in_order_of_blame(const location_list *locations)
{
    location_list ordered = {0};
    for (size_t rank = 0; rank <= COUNT_OF(roles); rank++)
        for (size_t i = 0; i < locations->count; i++)
            if (remoteness(&locations->items[i]) == rank)
                PUSH(&ordered, locations->items[i]);
    return ordered;
}

struct place guiltiest(const location_list *locations)
{
    location_list ordered = in_order_of_blame(locations);
    struct place place = ordered.count ? ordered.items[0].place : (struct place){"", 0, ""};
    RELEASE(&ordered);
    return place;
}

struct place guilty_place(const struct finding *finding)
{
    location_list locations = locations_of(finding);
    struct place place = guiltiest(&locations);
    RELEASE(&locations);
    return place;
}
