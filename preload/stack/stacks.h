/* The calling thread's stack, as a frame id. Call these without the recorder's lock.
 * The stack is written to this epoch at once, since an event may name it from the queue, where it is not yet a record.
 */
#pragma once

#include <stdint.h>

/* For frequent calls: the Python frames, or the native ones if the thread has none. */
uint32_t stack_in_brief(void);
/* For rare calls: the Python frames, and the native ones below them. */
uint32_t stack_in_full(void);
/* Like stack_in_brief, but autograd's threads get none: unwinding libtorch would cost much and name no user's line. */
uint32_t stack_of_tensor(void);
/* Like stack_in_full, and quick for PyTorch's cudaMallocAsync back end, which calls the driver for every tensor. */
uint32_t stack_of_pooled_allocation(void);

/* Needs the lock. */
void stacks_begin_epoch(void);
