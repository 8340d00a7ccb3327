/* What the second pass hands records to. Each subject has a file, load_SUBJECT.c. */
#pragma once

#include "loader.h"

/* Takes the pending addresses as the recording's own, and returns those that are inputs. `capture` may be NULL.
 * `replacement` is the kernel that an update of one node put in, or NULL. */
input_list load_take_contents(struct loader *loader, struct recording *recording, const struct capture *capture,
                              const struct body *body, const struct kernel *replacement, uint32_t stack);
/* Before that, for a capture's first instantiation. */
void load_take_uses(struct loader *loader, struct recording *recording, struct capture *capture);

/* Takes the record if it is about a failure, stray work or a fork. */
bool load_failure_record(struct loader *loader, const struct record *record);
void load_note_capture_end(struct loader *loader, const struct record_capture_end *record);
void load_note_open_captures(struct loader *loader);
/* `what` is NULL for a capture that came out empty. */
void load_note_stray_work(struct loader *loader, uint64_t capture, const char *what, uint32_t stack);

/* Takes the record if it puts work in order. */
bool load_order_record(struct loader *loader, const struct record *record);
void load_order_of_launch(struct loader *loader, struct recording *recording, const struct record_launch *record);
/* Of the launch at that position. */
bool load_has_finished(struct loader *loader, uint64_t device, uint64_t handle, uint64_t position);
void load_release_order(struct loader *loader);

/* Takes the record if the interpreter gave it. */
bool load_names_record(struct loader *loader, const struct record *record);

/* Takes the record if it is about a context, the life of a stream, or Python's collector. */
bool load_resource_record(struct loader *loader, const struct record *record);

/* Sees every record but a tensor's. */
void load_habit_record(struct loader *loader, const struct record *record);

/* Takes the record if it is CUPTI's. */
bool load_gpu_record(struct loader *loader, const struct record *record);
void load_finish_gpu(struct loader *loader);

void load_tensor_alloc(struct loader *loader, uint32_t site, uint64_t address);
void load_tensor_free(struct loader *loader, uint32_t site, uint64_t address);
void load_restate_tensor(struct loader *loader, const struct request *site, uint64_t address);
void load_sweep_tensors(struct loader *loader);

/* Takes the record if it is about an allocation that failed. */
bool load_shortage_record(struct loader *loader, const struct record *record);

/* Takes the record if it is about memory in any other way. */
bool load_memory_record(struct loader *loader, const struct record *record);
/* Charges an executable's memory, or with a sign of -1 gives it back. */
void load_charge_executable(struct loader *loader, const struct recording *recording, int sign);
/* Before an epoch's state, and after it: what it did not name counts as freed. */
void load_unconfirm_memory(struct loader *loader);
void load_sweep_memory(struct loader *loader);
/* Frees the reading's own tables, and leaves the process's figures as they are. */
void load_release_memory(struct loader *loader);

/* Sees every record, after the rest of the model has. */
void load_nccl_begin(struct loader *loader);
void load_nccl_record(struct loader *loader, const struct record *record);
void load_nccl_note_tensor(struct loader *loader, uint32_t stack);
void load_nccl_end(struct loader *loader);
/* Whether NCCL ties a call that is being captured to the pages behind this buffer. */
enum registration load_nccl_registration(const struct loader *loader, uint64_t communicator, uint64_t address);
/* For a recording that was launched so often unseen, and for one of which that cannot be known. */
void load_nccl_note_launches(struct loader *loader, uint64_t recording, uint64_t launches);
void load_nccl_note_unknown(struct loader *loader, uint64_t recording);

/* Takes the records that no other handler does. */
void load_graph_record(struct loader *loader, const struct record *record);
void load_destroy_executable(struct loader *loader, uint64_t id);
/* Sees each record from a gap to the end of the state that follows it, before the rest of the model does. */
void load_gap_record(struct loader *loader, const struct record *record);
/* Both take the pending addresses: for when the memory that they point into is known, or for nothing. */
void load_defer_contents(struct loader *loader, struct recording *recording, const struct capture *capture);
void load_lose_contents(struct loader *loader, struct recording *recording);
void load_deferred_contents(struct loader *loader);
void load_release_gap(struct loader *loader);
