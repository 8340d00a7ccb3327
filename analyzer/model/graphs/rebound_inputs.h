/* Names that have gone from a tensor which a graph holds to another, while the first lives on. */
#pragma once

#include "captured_addresses.h"

struct rebound_input {
    uint64_t key;             /* of its path */
    uint64_t address, serial; /* of the block that the graph holds */
    const struct recording *recording;
    const struct tensor_name *old_name, *new_name; /* the latter is NULL until the path leads elsewhere */
    struct site made, replayed;                    /* the former: of the new tensor */
    uint64_t position;                             /* of the walk that showed it; 0 if none has */
    bool is_weight;
    bool was_caught;     /* that walk came straight after a launch of the recording */
    bool has_other_name; /* through which the program may fill the old tensor */
    UT_hash_handle hh;
};

struct rebound_inputs {
    struct rebound_input *all;
    bool sees_captured_autograd; /* in the walk that is being read */
};

struct walk_facts {
    uint64_t number, position;
    bool is_whole;
    const struct recording *follows; /* whose launch had only just returned, or NULL */
};

void rebound_note_tensor(struct rebound_inputs *inputs, const struct tensor_name *name, const struct block *block);
void rebound_end_walk(struct rebound_inputs *inputs, struct blocks *blocks, struct walk_facts walk);
/* Whether a replay is known to have used the old tensor, with nothing to keep that up to date. */
bool rebound_was_replayed(const struct rebound_input *input);
