#include "blame.h"

/* What set a fault off comes before where it showed. Other roles follow these, in the finding's own order. */
static const char *const roles[] = {"cause", "freed", "missed", "forked", "allocated", "moved", "replayed", "failed"};

static size_t remoteness(const struct location *location)
{
    size_t rank = 0;
    while (rank < COUNT_OF(roles) && strcmp(roles[rank], location->role) != 0)
        rank++;
    return rank;
}

location_list in_order_of_blame(const struct location *locations, size_t count)
{
    location_list ordered = {0};
    for (size_t rank = 0; rank <= COUNT_OF(roles); rank++)
        for (size_t i = 0; i < count; i++)
            if (remoteness(&locations[i]) == rank)
                PUSH(&ordered, locations[i]);
    return ordered;
}

struct place guiltiest(const struct location *locations, size_t count)
{
    location_list ordered = in_order_of_blame(locations, count);
    struct place place = ordered.count ? ordered.items[0].place : (struct place){"", 0, ""};
    RELEASE(&ordered);
    return place;
}
