/* The state of the second reading, shared by its two halves: replay.c for graphs, replay_memory.c for memory. */
#pragma once

#include "inventory.h"
#include "process.h"

struct replay {
    struct process *process;
    const struct symbols *symbols;
    struct blocks blocks;
    struct captures captures;
    struct holding *physical; /* by handle */
    uint64_t thread, time;
    uint64_t last_other_work; /* the time of the last event that was not part of making a recording */
    uint32_t context;         /* the latest stack that holds a line of the program's */
    bool recorded_in_step, restating;
    uint64_t allocated_on_all, reserved_on_all, held_on_all;
    struct moment moment;
    struct inventory *inventory; /* to be taken at that moment; or NULL */
};

/* Moves the clocks on for an event with this stack. */
const struct frame *replay_advance(struct replay *replay, uint32_t stack, enum activity activity, uint64_t last_pass);
/* For a stack that holds no line of the program's: the one that set its work going. Otherwise 0. */
uint32_t replay_context(const struct replay *replay, uint32_t stack);

/* Takes the record if it is about memory. */
bool replay_memory_record(struct replay *replay, const struct record *record);
/* Charges an executable's memory, or with a sign of -1 gives it back. */
void replay_charge_executable(struct replay *replay, const struct recording *recording, int sign);
/* Counts all that is alive as freed. */
void replay_forget_memory(struct replay *replay);
/* Frees the reading's own tables, and leaves the process's figures as they are. */
void replay_release_memory(struct replay *replay);
