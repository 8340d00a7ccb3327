/* The state of the second pass over a trace, and the clocks that its handlers share. */
#pragma once

#include "model/job/process.h"
#include "model/memory/inventory.h"
#include "model/memory/passed_over.h"
#include "model/memory/sleep.h"

struct milestone {
    uint64_t events, kernels, step, pass;
};

/* From where records are missing until the next epoch's state has been read. */
struct gap {
    bool is_open, in_dropped_part, in_digest;
    struct milestone milestones[2], last_seen; /* where steps began: the last two powers of two, and the last */
    struct deferred *deferred;
    struct recording *launched_unseen;          /* the latest that was found to have been */
    uint64_t made_in_capture;                   /* the address that the latest such record named */
    struct pool *pools[TRACE_MAX_DEVICES];      /* one for all the captures that were dropped */
    int64_t unseen_bytes[TRACE_MAX_DEVICES][2]; /* tensors and segments that only PyTorch's totals tell of */
};

struct made_stream {
    uint64_t key;
    struct holder *holder; /* NULL once it is destroyed */
    UT_hash_handle hh;
};

struct loader {
    struct gap gap;
    struct nccl_reading *nccl; /* NULL if the process has no peers */
    struct process *process;
    const struct symbols *symbols;
    struct blocks blocks;
    struct captures captures;
    struct ranges ranges;
    struct holding *physical; /* by handle */
    struct sleeper *sleepers;
    struct made_stream *made_streams;
    struct passed_over passed_over;
    uint64_t thread, time;
    uint64_t last_other_work; /* the time of the last event that was not part of making a recording */
    uint32_t context;         /* the latest stack that holds a line of the program's */
    uint64_t context_thread;
    bool recorded_in_step, restating;
    uint64_t allocated_on_all, reserved_on_all, held_on_all;
    struct stream_order order, order_in_captures;
    struct replay_log replays;
    struct pool_outputs pool_outputs;
    struct {
        const struct recording *recording; /* NULL if it is unknown */
        uint64_t thread, tensor_events;
    } last_launch;
    uint64_t nodes_used;
    uint64_t ended_badly_on;  /* the thread whose cuStreamEndCapture has just failed */
    const number_list *focus; /* see process_in_focus; or NULL */
    struct moment moment;
    struct inventory *inventory; /* to be taken at that moment; or NULL */
};

/* Moves the clocks on for an event with this stack. `detail` is steps_advance's. */
void loader_advance(struct loader *loader, const struct frame *stack, enum activity activity, uint64_t detail);
/* For a stack that holds no line of the program's: the one that set its work going. Otherwise 0. */
static inline uint32_t context_of_frame(const struct loader *loader, const struct frame *stack)
{
    return stack->in_backward || !stack->own_frame ? loader->context : 0;
}

static inline uint32_t loader_context(const struct loader *loader, uint32_t stack)
{
    return context_of_frame(loader, frame_of(loader->symbols, stack));
}

/* The label of an allocation from this stack, or NULL. */
const char *loader_range(struct loader *loader, uint32_t stack);

static inline struct site loader_site(const struct loader *loader, uint32_t stack)
{
    return (struct site){stack, loader_context(loader, stack)};
}

/* `member` is its index among the process's. */
uint64_t load_nccl_collectives_so_far(const struct loader *loader, size_t member);

void follow_ranges(struct loader *loader, const struct record *record);
/* The thread whose NVTX ranges label the work from this stack. */
uint64_t labelling_thread(struct loader *loader, uint32_t stack);
struct milestone milestone_of(const struct process *process);
/* `kind` is that of a struct moment. */
void take_inventory_if_past(struct loader *loader, int kind, uint64_t value);

/* Counts the graph nodes and captured calls that a record uses, and refuses a trace that uses too many. */
void count_nodes_used(struct loader *loader, uint64_t count);
