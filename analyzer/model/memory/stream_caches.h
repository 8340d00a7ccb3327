/* The segments that each line has had PyTorch take for each stream. No other stream can use them. */
#pragma once

#include "blocks.h"

struct line_caches {
    uint64_t key;
    struct site site;
    uint64_t device, bytes, streams;
    uint64_t steps_with_new_stream, last_such_step;
    uint64_t most_bytes, most_streams, most_on_one_stream;
    UT_hash_handle hh;
};

struct stream_cache {
    uint64_t key, bytes;
    UT_hash_handle hh;
};

struct stream_caches {
    struct line_caches *lines;
    struct stream_cache *by_line_and_stream;
};

/* `line` is a hash of the way to it. With a sign of -1, the segment is given back. */
void stream_caches_note(struct stream_caches *caches, const struct holding *segment, uint64_t line, int sign);
