/* What a device's tensors are for, and which module they belong to, at one moment. */
#pragma once

#include "model/job/process.h"

#define MEMORY_ROLES(ROLE) \
    ROLE(PARAMETERS, "parameters", "parameters") \
    ROLE(GRADIENTS, "gradients", "gradients") \
    ROLE(OPTIMIZER_STATE, "optimizer_state", "optimizer state") \
    ROLE(ACTIVATIONS, "activations", "activations") \
    ROLE(BUFFERS, "buffers_and_caches", "buffers and caches") \
    ROLE(GRAPH_POOLS, "graph_pools", "in graph pools") \
    ROLE(OTHER, "other", "other")

enum memory_role {
#define ROLE_ID(id, key, name) USED_FOR_##id,
    MEMORY_ROLES(ROLE_ID) MEMORY_ROLE_COUNT
};

extern const struct memory_role_name {
    const char *key, *name;
} memory_roles[MEMORY_ROLE_COUNT];

struct module_total {
    const char *module; /* "" for what belongs to none that is known */
    uint64_t bytes, by_role[MEMORY_ROLE_COUNT];
};

/* The roles add up to `bytes`, and so do the modules. */
struct roles {
    uint64_t bytes, by_role[MEMORY_ROLE_COUNT];
    uint64_t inferred_bytes;             /* whose role comes from the stack that allocated them, and not from a name */
    VECTOR(struct module_total) modules; /* largest first; the caller releases them */
};

struct roles roles_in(const struct inventory *inventory, uint64_t device);
