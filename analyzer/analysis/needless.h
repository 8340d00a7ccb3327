/* The tensors that were alive when memory ran out, and that the job could have done without. */
#pragma once

#include "leaks.h"

/* A tensor is of the first kind that fits. */
enum needless_kind {
    NEEDLESS_GARBAGE,
    NEEDLESS_CHECKPOINT,
    NEEDLESS_WORKSPACE, /* all but one stream's */
    NEEDLESS_LEAK,      /* from step to step */
    NEEDLESS_CHAIN,     /* likewise, but each step is a call that feeds the next, and may be a layer */
    NEEDLESS_TRACEBACK, /* what a caught exception's frames hold */
    NEEDLESS_OLD_MODEL, /* from the last time that the failing line built one */
    NEEDLESS_RESULT,    /* from batch to batch, within a step */
    NEEDLESS_GRAPH_OF_EVALUATION,
    NEEDLESS_PREVIOUS_RESULT, /* of the failing statement, in the variable that it assigns to */
    NEEDLESS_KINDS
};

struct needless_part {
    uint64_t bytes, blocks, batches;
    bool has_request;                /* without these, the request would not have been made either */
    bool is_concatenated;            /* one tensor, made anew and larger each time */
    bool is_named;                   /* the example's name stands for its fellows */
    const struct item *example;      /* of the stack that holds most */
    const struct tensor_name *graph; /* the variable behind which an autograd graph holds them, or NULL */
    bool *is_gone;                   /* for each of the inventory's tensors */
};

struct needless {
    struct needless_part parts[NEEDLESS_KINDS];
    bool records_graph; /* some variable has an autograd graph behind it */
};

/* `inventory` is of the moment at which `process` ran out. */
struct needless needless_in(const struct inventory *inventory, const struct process *process);
