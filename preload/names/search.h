/* Finds the tensors that Python's variables lead to, nearest first, within a time limit. It needs the GIL, and what it
 * gives is good only for as long as that is held. */
#pragma once

#include "base/containers.h"
#include "torch_objects.h"
#include "trace_format.h"

enum edge {
    EDGE_VARIABLE,  /* a root: `key` is its name, and `owner` its function's or its module's */
    EDGE_ATTRIBUTE, /* `key` is its name */
    EDGE_MEMBER,    /* likewise, of a torch.nn.Module's parameters, buffers or modules */
    EDGE_KEY,       /* of a dict */
    EDGE_INDEX,     /* of a list or a tuple */
    EDGE_CLOSURE,   /* `key` is the variable's name */
    EDGE_GRADIENT,
    EDGE_HANDLED, /* a root: an exception that was being handled when the last one was raised */
    EDGE_INNER,   /* the object holds it somehow, as its `index`th reference */
};

enum { NO_NODE = 0 };

/* An object, and the way by which it was first reached. */
struct node {
    py_object *object, *key, *owner;
    uint32_t parent, index;
    uint32_t references; /* how many it was seen to hold */
    uint8_t edge, kind, role;
    bool is_leaf;  /* it only stands for one more way to its object */
    bool is_long;  /* only its first references have been followed */
    uint32_t path; /* for paths.c */
};

struct found_tensor {
    uint32_t node;
    struct tensor_facts facts;
};

struct found_number {
    struct node leaf;
    uint64_t place, value; /* the former is the same in each walk */
    uint32_t node;         /* once the leaf has been added */
    bool is_float;
};

struct search {
    LIST_OF(struct node) nodes;
    LIST_OF(struct found_tensor) tensors;
    /* These two are looked for only once there are graphs. */
    LIST_OF(struct found_tensor) repeats; /* further references to tensors, from containers and objects */
    LIST_OF(struct found_number) numbers; /* of the program's own objects */
    struct map node_of_object;
    enum reach reach;
    uint64_t microseconds_in_libraries;
};

/* The exception that ended the program or is being handled, and its traceback. Either may be NULL. */
struct raised_exception {
    py_object *value, *traceback;
};

/* Where a search starts. Each takes in those before it. */
enum roots { ROOTS_OF_PROGRAM, ROOTS_OF_RUNNING_FUNCTIONS, ROOTS_OF_LIBRARIES };

struct search search_for_tensors(enum roots roots, bool with_graphs, struct raised_exception exception);
bool search_add_leaf(struct search *done, struct node leaf, uint32_t *index);
void search_release(struct search *done);
