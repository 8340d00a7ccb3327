/* Which of a finding's places is the one to change. */
#pragma once

#include "finding.h"

typedef VECTOR(struct location) location_list;

/* The locations, the guiltiest first. The caller releases the list. */
location_list in_order_of_blame(const struct location *locations, size_t count);
/* The first of them. Its file is empty if there is none. */
struct place guiltiest(const struct location *locations, size_t count);

static inline struct place guilty_place(const struct finding *finding)
{
    return guiltiest(finding->locations.items, finding->locations.count);
}
