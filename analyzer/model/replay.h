/* The state of the second reading, shared by its parts: replay.c, and replay_SUBJECT.c for each subject. */
#pragma once

#include "inventory.h"
#include "process.h"

struct replay {
    struct nccl_reading *nccl; /* NULL if the process has no peers */
    struct process *process;
    const struct symbols *symbols;
    struct blocks blocks;
    struct captures captures;
    struct ranges ranges;
    struct holding *physical; /* by handle */
    uint64_t thread, time;
    uint64_t last_other_work; /* the time of the last event that was not part of making a recording */
    uint32_t context;         /* the latest stack that holds a line of the program's */
    uint64_t context_thread;
    bool recorded_in_step, restating;
    uint64_t allocated_on_all, reserved_on_all, held_on_all;
    struct stream *streams; /* and the position at which each was last known to be done */
    uint64_t all_done_at;
    uint64_t ended_badly_on;  /* the thread whose cuStreamEndCapture has just failed */
    const number_list *focus; /* see process_in_focus; or NULL */
    struct moment moment;
    struct inventory *inventory; /* to be taken at that moment; or NULL */
};

/* Moves the clocks on for an event with this stack. `detail` is steps_advance's. */
const struct frame *replay_advance(struct replay *replay, uint32_t stack, enum activity activity, uint64_t detail);
/* For a stack that holds no line of the program's: the one that set its work going. Otherwise 0. */
uint32_t replay_context(const struct replay *replay, uint32_t stack);

/* The label of an allocation from this stack, or NULL. */
const char *replay_range(struct replay *replay, uint32_t stack);

static inline struct site replay_site(const struct replay *replay, uint32_t stack)
{
    return (struct site){stack, replay_context(replay, stack)};
}

/* Takes the pending addresses as the recording's holds, and returns those that are inputs. `capture` may be NULL.
 * `replacement` is the kernel that an update of one node put in, or NULL. */
input_list replay_take_contents(struct replay *replay, struct recording *recording, const struct capture *capture,
                                const struct body *body, const struct kernel *replacement, uint32_t stack);

/* Takes the record if it is about a failure, stray work or a synchronisation. */
bool replay_mishap_record(struct replay *replay, const struct record *record);
void replay_note_capture_end(struct replay *replay, const struct record_capture_end *record);
void replay_note_open_captures(struct replay *replay);
/* `what` is NULL for a capture that came out empty. */
void replay_note_stray_work(struct replay *replay, uint64_t capture, const char *what, uint32_t stack);
/* The stream's launches up to this position have finished. */
void replay_note_done(struct replay *replay, uint64_t stream, uint64_t position);
uint64_t replay_done_at(const struct replay *replay, uint64_t stream);
void replay_release_streams(struct replay *replay);

/* Takes the record if it is CUPTI's. */
bool replay_gpu_record(struct replay *replay, const struct record *record);
void replay_finish_gpu(struct replay *replay);

/* Takes the record if it is about memory. */
bool replay_memory_record(struct replay *replay, const struct record *record);
/* Charges an executable's memory, or with a sign of -1 gives it back. */
void replay_charge_executable(struct replay *replay, const struct recording *recording, int sign);
/* Counts all that is alive as freed. */
void replay_forget_memory(struct replay *replay);
/* Frees the reading's own tables, and leaves the process's figures as they are. */
void replay_release_memory(struct replay *replay);

/* Sees every record, after the rest of the model has. */
void replay_nccl_begin(struct replay *replay);
void replay_nccl_record(struct replay *replay, const struct record *record);
void replay_nccl_end(struct replay *replay);
