/* The life of NCCL's communicators. Each gets an identity that all its ranks work out alike, with no word between
 * them: from the id that they met by, or from its parent's identity and its place among that parent's children. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

/* Those that return a number give the identity of the communicator to come, or 0 if this rank gets none. */
uint64_t before_join(const char *call, const struct nccl_id *id, int rank, int size);
void after_join(cu_handle communicator, uint64_t identity, int rank, int size, int result);
void after_init_all(const cu_handle *communicators, int count);
uint64_t before_derive(const char *call, cu_handle parent, int color);
uint64_t before_grow(cu_handle parent, const struct nccl_id *id, int rank, int size);
void after_derive(cu_handle parent, uint64_t identity, const cu_handle *child, int result);
void before_close(const char *call, cu_handle communicator, bool frees_handle);
void after_nccl_wait(cu_handle communicator, int result);
void after_group_end(int result);
void on_state(cu_handle communicator, int state);

/* A child's handle comes late if it was asked for in a group, or of a communicator that does not block. */
void adopt_if_new(cu_handle communicator);
