/* What the interpreter said of the process's tensors, in the shim's walks. */
#pragma once

#include "support/table.h"
#include "trace_format.h"

enum { MOST_DIMENSIONS = 8 };

struct shape {
    bool is_known;
    uint32_t dimensions;
    uint64_t sizes[MOST_DIMENSIONS];
};

/* Tensors that one walk found under one path, and that look alike. */
struct tensor_name {
    struct path_history *path;
    const char *container, *module; /* "" if there is none */
    uint64_t length, graph_depth, type, walk, step;
    enum tensor_role role;
    struct shape shape;
    uint64_t limit; /* of the container's length, or 0 */
};

/* A path, over all walks. */
struct path_history {
    uint64_t key;
    const char *text, *owner;
    uint64_t order; /* in the latest walk that had it */
    /* The latest walk's last tensor, and how many it had. */
    const struct tensor_name *latest;
    uint64_t latest_serial, tensors;
    uint32_t latest_stack, latest_context;
    /* The nodes of the autograd graphs that it holds, at least: in the first walk that showed any, and in the latest.
     */
    uint64_t first_graph_size, graph_size;
    uint64_t first_graph_step;
    /* Of the one tensor that it led to after recordings, where that was no graph's own. */
    const struct tensor_name *input;
    struct shape smallest, largest;
    uint64_t shape_changes;
    UT_hash_handle hh;
};

/* Who held the blocks of one stack, in one walk. */
struct holding_path {
    const struct tensor_name *name; /* NULL if nobody did */
    uint64_t bytes, blocks, largest_block;
    uint64_t bytes_of_all_paths, bytes_of_stack, blocks_of_all_paths, blocks_of_stack, step;
    uint64_t bytes_for_parameters; /* their gradients, and their entries in an optimizer's state */
    enum reach reach;
};

struct holding_paths {
    struct holding_path being_read, best_of_walk, best, latest;
    uint64_t named_in_walk, blocks_in_walk, for_parameters_in_walk;
};

struct names {
    struct path_history *paths;
    const struct tensor_name *current;
    uint64_t walks, order, reason, reach;
    uint64_t microseconds, longest_microseconds;
    bool ends_with_gradient_in_pool;
    struct {
        const char *type, *message; /* NULL if there was none */
        uint32_t stack;
    } exception;
};

static inline bool is_held_by_exception(const struct tensor_name *name)
{
    return name && name->role == TENSOR_OTHER && strstr(name->path->text, TRACE_PATH_TRACEBACK);
}

/* Its graph is the deeper, the further the pass has got. */
static inline bool is_variable_of_pass(const struct path_history *path)
{
    return !strcmp(path->owner, "forward") && !starts_with(path->text, "self.");
}

static inline bool is_graph_on_host(const struct path_history *path)
{
    return path->latest && path->latest->graph_depth && !path->latest_serial;
}

struct shape parse_shape(struct text text);
void names_note_input(struct path_history *path, const struct tensor_name *name);
/* Of its elements, which for a view is less than its block has; 0 if that is unknown. */
uint64_t tensor_bytes(const struct tensor_name *name);
/* "3 x 100-511 x 96 float32" */
const char *describe_tensor(const struct tensor_name *name, const struct shape *smallest, const struct shape *largest);
