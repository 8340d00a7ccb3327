/* Tells streams apart, which their handles alone do not. */
#pragma once

#include "base/shim.h"
#include "cuda_abi.h"

/* Its address stands for the thread. */
extern THREAD_LOCAL char this_thread;

/* Never 0. The legacy stream has two handles, and every thread has a per-thread stream under the same one. */
static inline uint64_t stream_key(cu_handle stream)
{
    return (uintptr_t)(stream == CU_PER_THREAD_STREAM ? &this_thread : stream ?: CU_LEGACY_STREAM);
}
