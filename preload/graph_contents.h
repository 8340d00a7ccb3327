/* What a graph holds. It is written as a body, which is stored once, and the addresses of this one graph. */
#pragma once

#include "containers.h"
#include "cuda_abi.h"
#include "trace_format.h"

struct argument_word {
    uint32_t node, offset;
    uint64_t value;
    enum { WORD_SCALAR, WORD_SCALAR_OR_ADDRESS, WORD_IN_STRUCT, WORD_ADDRESS } kind;
};

struct graph_contents {
    bool readable;
    cu_handle graph;
    LIST_OF(struct record_node) nodes; /* a child graph's follow the node that holds it */
    LIST_OF(cu_handle) handles;        /* of the nodes */
    LIST_OF(struct argument_word) words;
};

/* Asks the driver, so it must be called without the recorder's lock. */
struct graph_contents graph_contents_read(void *graph);
/* Needs the lock. Returns the body's id, or 0 if the graph could not be read. */
uint64_t graph_contents_write(struct graph_contents *contents, bool *seen_before);
/* The same pair, for the new work of one node of an executable. The second writes only its addresses. */
struct graph_contents graph_contents_of_node(const struct cu_any_node *work);
void graph_contents_write_node(struct graph_contents *contents, uint64_t index);
void graph_contents_free(struct graph_contents *contents);
