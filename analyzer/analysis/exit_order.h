/* The order in which ranks ended. Hosts' clocks are not trusted to agree: across hosts, time counts from the creation
 * of the largest communicator, which all its ranks finish together. */
#pragma once

#include "model/job/job.h"

struct clocks {
    bool on_one_host;
    uint64_t anchor; /* that communicator's identity */
};

struct clocks clocks_of(const struct job *job);
/* By how long `a` is sure to have ended before `b` did, or before `b` was last seen running. 0 if it is not. */
uint64_t ended_before(struct clocks clocks, const struct process *a, const struct process *b);

/* "exited with status 1", "was killed" */
const char *describe_ending(const struct process *process);
/* The first of NCCL's errors that the process met, or 0. */
uint64_t nccl_error_of(const struct process *process);
