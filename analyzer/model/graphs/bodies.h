/* What graphs hold, less their addresses. */
#pragma once

#include "kernels.h"
#include "model/code/symbols.h"

/* Its `bytes` is the number of nodes in its bodies, which follow it. */
enum { NODE_CONDITIONAL = 13 };
/* These wait for, or signal, what lies outside the graph. */
enum { NODE_EVENT_WAIT = 6, NODE_SEMAPHORE_WAIT = 9, NODE_MEMORY_OPERATIONS = 12 };

struct node {
    struct record_node shape;
    struct kernel *kernel; /* NULL for other kinds of node */
    bool may_not_run;      /* it lies in a conditional node's body */
    VECTOR(struct record_node_scalar) scalars;
};

struct body {
    uint64_t expected_nodes, kernel_count, unchecked_kernels;
    uint64_t conditional_nodes_left;
    bool orders_itself, calls_host;
    VECTOR(struct node) nodes;
    uint64_t outline;                /* a hash of the nodes that stay the same when only sizes change */
    uint64_t launch_shapes, numbers; /* hashes of all the nodes, and of their meaningful scalars */
};

struct bodies {
    VECTOR(struct kernel *) kernels;
    VECTOR(struct body *) by_id;
    struct kernel *open_kernel;
    struct body *open_body;
};

/* Takes the record if it describes a kernel or a body. */
void bodies_read(struct bodies *bodies, const struct symbols *symbols, const struct record *record);
/* NULL if it is unknown or incomplete. */
const struct body *body_of(const struct bodies *bodies, uint64_t id);

/* NULL if it is unknown. */
struct kernel *kernel_of(const struct bodies *bodies, uint64_t id);

/* Of the different kernels in graphs. */
struct kernel_census {
    uint64_t all, uncheckable;
};
struct kernel_census count_kernels(const struct bodies *bodies);

/* `replacement` is the kernel that an update of the node put in, or NULL. */
struct use node_use_at(const struct node *node, const struct kernel *replacement, uint64_t offset);
bool node_is_in_outline(const struct node *node);
/* The kernel's short name, or "copy", "memset" and so on. */
const char *node_name(const struct node *node);
