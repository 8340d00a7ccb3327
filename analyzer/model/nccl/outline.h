/* A sequence as people would write it down: a block of calls, and how often it comes in a row. */
#pragma once

#include "nccl.h"

struct call_block {
    uint64_t first, times; /* `first` is the index of its first call */
    VECTOR(struct issue) issues;
    uint64_t unknown; /* not 0: it is this many calls that the size cap dropped, and nothing else */
};

typedef VECTOR(struct call_block) outline;

/* Of the calls from `first` on, up to `most` blocks. */
outline outline_of(const struct sequence *sequence, uint64_t first, size_t most);
void release_outline(outline *call_blocks);

struct traffic {
    const char *call;
    uint64_t times, replayed, bytes;
};

typedef VECTOR(struct traffic) traffic_list;

/* Adds what the member issued, by kind of call. */
void add_traffic(traffic_list *traffic, const struct member *member);
