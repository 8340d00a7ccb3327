/* What a graph holds. It is written as a body, which is stored once, and the addresses of this one graph. */
#pragma once

#include "base/containers.h"
#include "lookup/cuda_abi.h"
#include "trace_format.h"

enum { MAX_NESTING = 16 };

typedef LIST_OF(cu_handle) handle_list;

struct argument_word {
    uint32_t node, offset;
    uint64_t value;
    enum { WORD_SCALAR, WORD_SCALAR_OR_ADDRESS, WORD_IN_STRUCT, WORD_ADDRESS } kind;
};

struct graph_contents {
    bool readable;
    LIST_OF(struct record_node) nodes; /* those of an inner graph follow the node that holds it */
    handle_list handles, graphs;       /* of each node */
    handle_list children;              /* the child graphs that are sure to run */
    LIST_OF(struct argument_word) words;
    LIST_OF(cu_address) pinned_sources; /* of its copies */
};

/* These ask the driver, so they must be called without the recorder's lock. */
bool graph_list_nodes(cu_handle graph, handle_list *nodes);
struct graph_contents graph_contents_read(void *graph);
struct graph_contents graph_contents_of_node(const struct cu_any_node *work);

/* These need the lock. The first two return the body's id, or 0 if the graph could not be read. */
uint64_t graph_contents_write(struct graph_contents *contents, bool *seen_before);
uint64_t graph_contents_write_update(struct graph_contents *contents);
/* Writes each node as an update of the recording's nodes from `first` on. `stack` is that of the update. */
void graph_contents_write_nodes(struct graph_contents *contents, uint64_t recording, uint64_t first, uint32_t stack);
void graph_contents_free(struct graph_contents *contents);
