/* What `graphwatch ranks` shows. */
#pragma once

#include "model/outline.h"
#include "rules/gate.h"

struct ranks_view {
    const struct job *job;
    const struct process *chosen; /* or NULL for all */
    bool everything;
};

void print_ranks(const struct ranks_view *view);
void print_ranks_json(const struct ranks_view *view);
