/* What a process does in a steady step: one of the whole steps in the second half of its run. */
#pragma once

#include "amount.h"
#include "model/graphs/kernel_identity.h"
#include "model/job/places.h"

/* What the trace gives exactly is counted for each of the window's last steps, at most this many. */
enum { STEPS_SAMPLED = 64 };

struct series {
    uint64_t by_step[STEPS_SAMPLED];
};

/* The process has one for every kernel that it ever launched outside a graph, or in a graph of a sampled step. */
struct kernel_use {
    uint64_t key;
    const struct kernel_identity *kernel;
    struct series in_graphs;
    struct batched outside;
    UT_hash_handle hh;
};

struct graph_use {
    uint64_t key;
    const struct body *body;
    const struct recording *recording; /* the first that was launched with it */
    struct series launches;
    UT_hash_handle hh;
};

/* Calls that are alike but for their buffers and peers. Those in a graph count at each replay. */
struct collective_use {
    uint64_t key;
    const char *call;
    uint64_t type, operation, bytes;
    uint64_t ranks; /* 0 if the communicator is unknown */
    struct series calls;
    UT_hash_handle hh;
};

struct allocation_use {
    uint64_t key;
    struct site site;
    struct series bytes;
    UT_hash_handle hh;
};

struct profile {
    const struct process *process;
    struct window window;
    size_t steps_sampled;

    struct kernel_use *kernels;
    struct graph_use *graphs;
    struct collective_use *collectives;
    struct allocation_use *allocations;
    struct series launches, recordings, updates, peak_bytes, pool_bytes;
    struct batched eager_kernels;
    bool lacks_kernel_names;
    number_list step_times;
};

/* The whole steps in the second half of the run; all zeros if there are none. */
struct window steady_window(const struct process *process);
/* Reads the trace once more. */
struct profile profile_of(const struct process *process, struct window window);
void profile_release(struct profile *profile);

struct amount per_step(const struct profile *profile, const struct series *series);
/* In graphs and outside. */
struct amount launches_per_step(const struct profile *profile, const struct kernel_use *use);
void series_add(struct series *sum, const struct series *series, uint64_t factor);

#define FOR_EACH_USE(use, table) for (__typeof__(&*(table)) use = (table); use; use = use->hh.next)
