/* What the interpreter's walks show of the host's dealings with graphs: outputs that it keeps, pinned buffers that it
 * refills, and numbers that it changes. */
#pragma once

#include "recording.h"

/* A tensor that a graph writes, and that one path leads to several times. */
struct kept_output {
    uint64_t key;
    const struct tensor_name *name;
    const struct recording *writer;
    struct site allocated, replayed;
    uint64_t count, launches; /* in the latest walk; the latter are the writer's */
    uint64_t rises;           /* walks that found more of it, but no more than replays account for */
    bool has_stood_still;     /* over some replays */
    UT_hash_handle hh;
};

/* Pinned memory that graphs copy from. */
struct staged {
    uint64_t address, bytes;
    struct site copy, replayed;
    struct mark latest_launch, launch_at_walk;
};

struct staging_tensor {
    uint64_t key, version, walk;
    /* Once it has been seen twice under one replay */
    const struct tensor_name *name;
    struct staged staged;
    bool was_changed, is_all_copied;
    UT_hash_handle hh;
};

struct changed_number {
    uint64_t key;
    const char *path, *owner, *name;
    struct record_number_changed record;
    uint64_t position, step;
    UT_hash_handle hh;
};

struct host_hazards {
    struct kept_output *kept_outputs;
    VECTOR(struct staged *) staged;
    struct staging_tensor *staging_tensors;
    struct changed_number *changed_numbers;
};

void hazards_note_kept(struct host_hazards *hazards, struct kept_output seen);
/* NULL if there are too many. */
struct staged *hazards_add_staged(struct host_hazards *hazards, uint64_t address, uint64_t bytes, struct site copy);
void hazards_note_host_tensor(struct host_hazards *hazards, const struct stream_order *order,
                              const struct tensor_name *name, const struct record_held_on_host *record);
void hazards_end_walk(struct host_hazards *hazards);
void hazards_note_gap(struct host_hazards *hazards);
