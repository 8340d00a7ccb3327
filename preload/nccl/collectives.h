/* NCCL's collectives and groups, and the calls in which a rank can wait for others. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* NCCL calls itself through the names that we export. These return true for the program's own, outermost call. */
bool nccl_enter(void);
bool nccl_leave(void);
bool inside_nccl(void);

void on_collective(const char *call, cu_handle communicator, cu_handle stream, struct record_collective collective);
void on_register(cu_handle communicator, const void *buffer, size_t bytes, bool is_window);
void on_deregister(cu_handle communicator, bool is_window);

void on_group_start(void);
void before_group_end(enum group_event event);
void after_group_end(int result);
bool inside_group(void);

void before_nccl_wait(const char *call, cu_handle communicator);
void after_nccl_wait(cu_handle communicator, int result);
/* Returns whether the wait was recorded. It is, on threads that use NCCL, while the process has peers. */
bool before_device_wait(const char *call);
void after_device_wait(int result);

/* These need the recorder's lock. They keep count of each communicator's calls, for a reader that missed some. */
void nccl_forget_counts(cu_handle communicator);
void nccl_restate(void);
