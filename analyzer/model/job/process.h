/* All that is known of one process. */
#pragma once

#include "model/code/route.h"
#include "model/graphs/history.h"
#include "model/graphs/host_hazards.h"
#include "model/graphs/pool_conflicts.h"
#include "model/graphs/rebound_inputs.h"
#include "model/memory/churn.h"
#include "model/memory/garbage.h"
#include "model/memory/growth.h"
#include "model/memory/inventory.h"
#include "model/memory/stream_caches.h"
#include "model/nccl/nccl.h"
#include "model/steps/phases.h"
#include "model/steps/step_log.h"

struct property {
    const char *key, *value;
};

struct summarized_site {
    struct place place; /* the user's */
    struct route route;
};

struct named_phase {
    const char *kind, *name;
    uint64_t first_step, last_step, times, microseconds;
};

typedef VECTOR(struct named_phase) named_phase_list;

struct kernel_counts {
    uint64_t step, in_graphs, eager;
};

/* The whole steps that follow the middle graph launch. */
struct steady_state {
    bool begun;
    struct kernel_counts first, last;
    number_list eager_by_frame; /* sampled, by the stack that asked for them */
};

/* The last time that the device had no memory to give. */
struct out_of_memory {
    struct block request;
    uint64_t position;                    /* 0 if it never happened */
    bool reached_program;                 /* false: PyTorch's allocator was about to empty its cache and try again */
    bool by_torch, was_refused_by_driver; /* if it was not, PyTorch kept to a limit */
    bool in_capture, for_graph;           /* any capture was open; the request was for a graph's pool */
    struct pool *pool;                    /* that pool, if it had any segment yet */
    uint64_t stream;
    uint64_t allocations_since, kernels_before;
    uint64_t failures, retries; /* over the whole run */
};

/* A device's primary one, as the program did its last work. */
struct context {
    bool is_alive;
    struct site site;
};

/* The part of the run that the size cap dropped. */
struct dropped_part {
    bool exists;
    uint64_t began, ended, first_step, last_step, last_pass;
    number_list loop_ends; /* the steps in it at which a loop ended */
    unsigned omissions;    /* a bit for each enum omission */
};

struct process {
    size_t run; /* counted from 1; 0 if its run is not being read */
    struct trace trace;
    struct symbols symbols;

    /* From the first pass */
    VECTOR(struct property) properties;
    long rank, world_size; /* -1 if unknown */
    uint64_t duration, events;
    uint64_t interrupted_at, last_interrupt; /* by Ctrl-C; the first is 0 if it went on with its work */
    /* The positions of the last allocation or launch, and of the last event before Python shuts down. */
    uint64_t last_work, last_event;
    bool used_device, has_tensors, has_python_stacks;
    bool lacks_python_stacks; /* it is a Python that the shim does not know */
    bool is_worker;           /* multiprocessing started it */
    bool is_shutting_down;    /* its last work was in a server's routine for that, or its parent ended it */
    const char *loss;         /* the first thing that the shim could not record */
    const char *failed_call;  /* the last one */
    uint64_t failed_result, first_torch_stream;
    number_list kernel_names; /* of those that ran, in graphs or not */

    /* From the second pass */
    struct steps steps;
    struct phases phases;
    struct step_log step_log;
    struct bodies bodies;
    struct history history;
    struct churn churn;
    struct ledger ledger;
    struct pools pools;
    struct growth growth;
    struct names names;
    struct garbage garbage;
    struct stream_caches stream_caches;
    VECTOR(struct context) contexts; /* by device */
    struct out_of_memory out_of_memory;
    struct address_checks address_checks;
    struct pool_conflicts pool_conflicts;
    VECTOR(const struct pool_block *) initializations; /* outputs that each replay fills anew, and then uses */
    struct host_hazards host_hazards;
    struct rebound_inputs rebound_inputs;
    struct failures failures;
    struct steady_state steady;
    struct kernel_counts kernels;
    uint64_t launches, last_launch_time, updates, tensor_events, collectives;
    uint64_t peak_allocated, peak_reserved, peak_held;
    struct nccl nccl;
    struct dropped_part dropped;

    /* Worked out once the trace has been read */
    struct {
        uint64_t steady_bytes; /* the most that is in use during a usual step */
        struct kernel_census kernels;
        const char *steps_from;
        number_list loop_ends; /* the steps at which a loop ended, in order */
        bool autotuned;        /* Inductor timed kernels, as it does when its cache is cold */
    } digest;

    /* One that was read from a summary has totals and NCCL calls, but no symbols, recordings or ledger. */
    bool is_summary;
    named_phase_list named_phases;                   /* see phases_of */
    VECTOR(struct summarized_site) summarized_sites; /* a site's `stack` counts these from 1 */
    VECTOR(struct property) remarks;                 /* those that needed the trace */
};

/* Programs destroy their executables as they exit, so this asks about the time of the last launch. */
static inline bool is_alive_at_end(const struct process *process, const struct recording *recording)
{
    return recording->launches_before_destroy >= process->launches;
}

/* Servers give their workers only seconds to shut down, and workers often abort as they do. */
static inline bool process_was_cut_short(const struct process *process)
{
    return process->is_shutting_down && process->trace.header.ending != ENDING_EXIT && !process->trace.running;
}

static inline bool process_died(const struct process *process)
{
    const struct trace *trace = &process->trace;
    return trace->header.ending == ENDING_EXIT ? trace->header.exit_status != 0
                                               : !trace->running && !process->is_shutting_down;
}

/* Above 128, a shell or a handler is passing on the signal that stopped the job. */
static inline bool process_failed_itself(const struct process *process)
{
    const struct trace_header *header = &process->trace.header;
    return header->ending == ENDING_EXIT && header->exit_status && header->exit_status <= 128 &&
           !process->interrupted_at;
}

/* How long it is known to have lived. */
static inline uint64_t process_lifetime(const struct process *process)
{
    return MAX(process->duration, process->trace.header.alive_us);
}

/* By its host's clock. */
static inline uint64_t process_end(const struct process *process)
{
    return process->trace.header.start_us + process_lifetime(process);
}

/* Whether the earlier one lived through most of the later one's life, and so was not replaced by it. */
static inline bool lived_beside(const struct process *earlier, const struct process *later)
{
    return earlier->trace.running || process_end(earlier) > later->trace.header.start_us + process_lifetime(later) / 2;
}

/* What it does after Ctrl-C says nothing of a hang. */
static inline uint64_t process_undisturbed_time(const struct process *process)
{
    return process->interrupted_at ?: process_lifetime(process);
}

/* NULL if the trace does not say. */
const char *process_property(const struct process *process, const char *key);
/* Whether advice may speak PyTorch's language. Its stream-ordered allocator reports no tensors. */
static inline bool process_uses_pytorch(const struct process *process)
{
    return process->has_python_stacks && (process->has_tensors || process_property(process, "libc10.path"));
}
/* "rank 3", or "process 4711" */
const char *process_name(const struct process *process);

typedef VECTOR(struct process *) process_list;

/* For qsort: by rank, then by start. */
int process_order(const void *a, const void *b);
/* Puts them in that order, and drops repeats. */
void order_processes(process_list *processes);
/* "ranks 0-3", "rank 1", "process 4711" or "3 processes" */
const char *name_processes(const process_list *processes);
