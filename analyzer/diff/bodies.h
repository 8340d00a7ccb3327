/* Compares the nodes of two graphs, which may be of different processes. */
#pragma once

#include "difference.h"

enum { NO_NODE = -1 };

/* A node of A and its counterpart in B; one of the two may be NO_NODE. */
struct node_pair {
    long at[SIDES];
};
typedef VECTOR(struct node_pair) alignment;

/* The caller releases the result. */
alignment align_nodes(const struct body *const bodies[SIDES]);
/* Adds the differences in structure, shapes and arguments. Each lists at most `most` changes, and counts them all. */
void compare_bodies(difference_list *list, const struct body *const bodies[SIDES], size_t most);
/* Sizes can change within a launch shape, and then only the captures' tensors show it. Adds that to an empty list. */
void compare_tensors(difference_list *list, struct size_sum a, struct size_sum b);
/* "node 12, gemm" */
const char *name_node(const struct body *body, long at);
/* Equal for graphs with the same nodes and launch shapes, but for the shapes that autotuning picks. */
uint64_t body_signature(const struct body *body);
