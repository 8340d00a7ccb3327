/* What a graph holds. It is written as a body, which is stored once, and the addresses of this one graph. */
#pragma once

#include "containers.h"
#include "trace_format.h"

struct argument_word {
    uint32_t node, offset;
    uint64_t value;
    enum { WORD_SCALAR, WORD_SCALAR_OR_ADDRESS, WORD_IN_STRUCT, WORD_ADDRESS } kind;
};

struct graph_contents {
    bool readable;
    LIST_OF(struct record_node) nodes; /* a child graph's follow the node that holds it */
    LIST_OF(struct argument_word) words;
};

/* Asks the driver, so it must be called without the recorder's lock. */
struct graph_contents graph_contents_read(void *graph);
/* Needs the lock. Returns the body's id, or 0 if the graph could not be read. */
uint64_t graph_contents_write(struct graph_contents *contents, bool *seen_before);
void graph_contents_free(struct graph_contents *contents);
