/* What `graphwatch ranks` shows. */
#pragma once

#include "gate/gate.h"
#include "model/nccl/outline.h"

struct ranks_view {
    const struct job *job;
    const struct process *chosen; /* or NULL for all */
    bool everything;
};

void print_ranks(const struct ranks_view *view);
