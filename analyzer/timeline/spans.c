#include "spans.h"

struct spans spans_with_limit(size_t limit)
{
    return (struct spans){.limit = MAX(limit, LEAST_LIMIT), .grain = 1};
}

static void merge(struct spans *spans)
{
    struct span *items = spans->list.items;
    struct mergeable range = mergeable_of(spans->list.count, spans->limit);
    size_t kept = range.from + 1;
    for (size_t at = kept; at < spans->list.count; at++) {
        struct span *last = &items[kept - 1];
        if (at < range.to && items[at].begin / spans->grain == last->begin / spans->grain) {
            last->end = MAX(last->end, items[at].end);
            last->count += items[at].count;
        } else {
            items[kept++] = items[at];
        }
    }
    spans->list.count = kept;
}

void spans_add(struct spans *spans, uint64_t begin, uint64_t end, uint64_t first)
{
    PUSH(&spans->list, (struct span){MIN(begin, INT64_MAX), MIN(MAX(begin, end), INT64_MAX), 1, first});
    if (spans->list.count <= spans->limit)
        return;
    for (merge(spans); !has_room_to_spare(spans->list.count, spans->limit); merge(spans))
        spans->grain *= 2;
}
