/* Which of a finding's places is the one to change. */
#pragma once

#include "finding.h"

struct location {
    const char *role;
    struct place place;
    const struct route *route; /* NULL if it was not kept */
};

typedef VECTOR(struct location) location_list;

/* The places of the subjects that have a role, in their order and each once. The caller releases the list. */
location_list locations_of(const struct finding *finding);

/* The locations, the guiltiest first. The caller releases the list. */
location_list in_order_of_blame(const location_list *locations);
/* The first of them. Its file is empty if there is none. */
struct place guiltiest(const location_list *locations);
struct place guilty_place(const struct finding *finding);
