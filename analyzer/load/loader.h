/* The state of the second reading, shared by its parts: replay.c, and replay_SUBJECT.c for each subject. */
#pragma once

#include "model/job/process.h"
#include "model/memory/inventory.h"

struct milestone {
    uint64_t events, kernels, step, pass;
};

/* From where records are missing until the next epoch's state has been read. */
struct gap {
    bool is_open, is_thinned, in_digest;
    struct milestone milestones[2], last_seen; /* where steps began: the last two powers of two, and the last */
    struct deferred *deferred;
    uint64_t made_in_capture;                   /* the address that the latest such record named */
    struct pool *pools[TRACE_MAX_DEVICES];      /* one for all the captures that were dropped */
    int64_t unseen_bytes[TRACE_MAX_DEVICES][2]; /* tensors and segments that only PyTorch's totals tell of */
};

struct replay {
    struct gap gap;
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
void replay_advance(struct replay *replay, const struct frame *stack, enum activity activity, uint64_t detail);
/* For a stack that holds no line of the program's: the one that set its work going. Otherwise 0. */
static inline uint32_t context_of_frame(const struct replay *replay, const struct frame *stack)
{
    return stack->in_backward || !stack->own_frame ? replay->context : 0;
}

static inline uint32_t replay_context(const struct replay *replay, uint32_t stack)
{
    return context_of_frame(replay, frame_of(replay->symbols, stack));
}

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
void replay_note_done(struct replay *replay, uint64_t handle, uint64_t position);
uint64_t replay_done_at(const struct replay *replay, uint64_t handle);
void replay_release_streams(struct replay *replay);

/* Takes the record if it is CUPTI's. */
bool replay_gpu_record(struct replay *replay, const struct record *record);
void replay_finish_gpu(struct replay *replay);

void replay_tensor_alloc(struct replay *replay, uint32_t site, uint64_t address);
void replay_tensor_free(struct replay *replay, uint32_t site, uint64_t address);
void replay_restate_tensor(struct replay *replay, const struct request *site, uint64_t address);
void replay_sweep_tensors(struct replay *replay);

/* Takes the record if it is about memory in any other way. */
bool replay_memory_record(struct replay *replay, const struct record *record);
/* Charges an executable's memory, or with a sign of -1 gives it back. */
void replay_charge_executable(struct replay *replay, const struct recording *recording, int sign);
/* Before an epoch's state, and after it: what it did not name counts as freed. */
void replay_doubt_memory(struct replay *replay);
void replay_sweep_memory(struct replay *replay);
/* Frees the reading's own tables, and leaves the process's figures as they are. */
void replay_release_memory(struct replay *replay);

/* Sees every record, after the rest of the model has. */
void replay_nccl_begin(struct replay *replay);
void replay_nccl_record(struct replay *replay, const struct record *record);
void replay_nccl_note_tensor(struct replay *replay, uint32_t stack);
void replay_nccl_end(struct replay *replay);
/* For a recording that was launched so often unseen, and for one of which that cannot be known. */
void replay_nccl_note_launches(struct replay *replay, uint64_t recording, uint64_t launches);
void replay_nccl_note_unknown(struct replay *replay, uint64_t recording);

void replay_destroy(struct replay *replay, uint64_t id);
/* Sees each record from a gap to the end of the state that follows it, before the rest of the model does. */
void replay_gap_record(struct replay *replay, const struct record *record);
/* Call it as each step begins. */
void replay_note_pace(struct replay *replay);
/* Both take the pending addresses: for when the memory that they point into is known, or for nothing. */
void replay_defer_contents(struct replay *replay, struct recording *recording, const struct capture *capture);
void replay_lose_contents(struct replay *replay, struct recording *recording);
void replay_release_gap(struct replay *replay);
