/* Who waits for whom. The rules on hangs share this, so that one hang gets one finding.
 *
 * A host runs ahead of its device, so ranks that are killed, or read while they run, are always a few calls apart.
 * That is a hang only once those who are ahead have done nothing for long, or the others can no longer come. */
#pragma once

#include "model/job/job.h"

/* Ranks have issued a call, or begun to create a communicator, and others have not. */
struct missing_call {
    const struct communicator *communicator;
    const struct channel *channel; /* NULL for a creation */
    uint64_t index;                /* of the call */
    member_list waiters;
    process_list absent; /* for a creation, empty if they cannot be told */
    uint64_t waited;     /* the longest that one of the waiters has done nothing */
    bool absent_have_left, is_hang;
};

struct hang {
    VECTOR(struct missing_call) missing_calls;
    const struct missing_call *root; /* the hang that the others follow from, or NULL if there is none */
    bool is_cycle;                   /* all who are waited for wait themselves */
    bool is_unmatched;               /* the root is a send or a receive whose peer went on without it */
};

/* `stall_after` is --stall-after, or 0 if that is to be judged from the run. */
struct hang find_hang(const struct job *job, uint64_t stall_after);
void release_hang(struct hang *hang);

/* How long the process must do nothing before it counts as stuck. */
uint64_t stall_time_of(const struct process *process, uint64_t stall_after);
uint64_t idle_time_of(const struct process *process);
/* The finalize, destroy or abort that has not returned while graphs hold the communicator, or NULL. */
const struct wait *wait_for_graphs(const struct process *process);
/* Whether the process has issued a call that a peer never matched. */
bool is_ahead(const struct hang *hang, const struct process *process);
