/* Where the calling thread is: in one of NCCL's calls, in a group, or in a call that can wait for other ranks. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* NCCL calls itself through the names that we export. These return true for the program's own, outermost call. */
bool nccl_enter(void);
bool nccl_leave(void);
bool inside_nccl(void);
void note_nccl_call(void);

void on_group_start(void);
void before_group_end(enum group_event event);
bool inside_group(void);

void before_nccl_wait(const char *call, cu_handle communicator);
void end_nccl_wait(int result);
/* Calls that would have waited do so at the end of their group. Returns whether there were any. */
bool end_waits_of_group(int result);
/* Returns whether the wait was recorded. It is, on threads that use NCCL, while the process has peers. */
bool before_device_wait(const char *call);
void after_device_wait(int result);
