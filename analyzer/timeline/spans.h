/* Events in time, in a bounded space. When it is full, neighbours merge; the first and the latest stay apart, since a
 * run's start and its end are what people zoom in on. */
#pragma once

#include "support/base.h"

struct span {
    uint64_t begin, end, count;
    uint64_t first; /* what the caller said of its first event */
};

struct spans {
    VECTOR(struct span) list;
    size_t limit;
    uint64_t grain; /* events that begin in the same multiple of this share a span */
};

enum { LEAST_LIMIT = 16 };

/* The items, of `count`, that may be merged to make room. */
struct mergeable {
    size_t from, to;
};

static inline struct mergeable mergeable_of(size_t count, size_t limit)
{
    return (struct mergeable){limit / 8, count - limit / 8};
}

/* Merging goes this far below the limit, so that it is seldom needed. */
static inline bool has_room_to_spare(size_t count, size_t limit)
{
    return count <= limit - limit / 4;
}

struct spans spans_with_limit(size_t limit);
void spans_add(struct spans *spans, uint64_t begin, uint64_t end, uint64_t first);
