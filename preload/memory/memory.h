/* The table of live memory that came from the driver, and its records. allocating.h says what each call means. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* Records an allocation whose stack is filled in. `context` is the one that it would die with, or NULL. */
void memory_add(struct record_allocate record, cu_handle context);
/* Counts one more reference to the memory, which takes one more release. False if it is not in the table. */
bool memory_add_reference(enum memory_kind kind, uint64_t address);
void on_retain_handle(uint64_t handle, cu_address mapped_at);

/* A `span` other than 0 releases every mapping within it. These two return a note for after_release. */
uint64_t on_release(enum memory_kind kind, cu_address address, size_t span, cu_handle stream);
uint64_t on_context_end(cu_handle context);
/* Brings the memory back if the call failed. */
void after_release(uint64_t note, int result);

/* These need the recorder's lock. */
bool memory_is_near_allocation(uint64_t word);
/* Whether any live allocation or reservation holds the address. It searches them all. */
bool memory_covers(cu_address address);
void memory_restate(void);
