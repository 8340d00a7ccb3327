/* The way to an object, as a person would write it: meter.history[*]['logits'] */
#pragma once

#include "search.h"

enum { LONGEST_PATH = 200 };

/* Objects that differ only in their place in a list, or in a large dict, share one. */
struct path {
    uint32_t parent;
    char label[56];
    py_object *owner, *container; /* the latter is the outermost whose items share the path, or NULL */
    uint64_t length;              /* of that; 0 if unknown */
    uint32_t module;              /* the path of the parameter or buffer that it belongs to, or 0 */
    enum tensor_role role;
};

struct paths {
    LIST_OF(struct path) all;
    struct map by_hash;
    struct known_cache {
        py_object *function;
        uint64_t limit, length;
    } last_cache; /* finding its length takes a pass over it */
};

/* 0 if there is no memory for it. */
uint32_t path_of(struct paths *paths, struct search *search, uint32_t node);
void path_spell(const struct paths *paths, uint32_t index, char text[LONGEST_PATH]);
void paths_release(struct paths *paths);
