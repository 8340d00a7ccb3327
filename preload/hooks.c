/* Expands hooks.def into the exported wrappers and their table. */
#include "hooks.h"

#include "definitions.h"
#include "eager.h"
#include "graphs.h"
#include "memory.h"
#include "nccl.h"
#include "recorder.h"
#include "stacks.h"
#include "writer.h"

#include <errno.h>

struct call {
    int result;
    uint64_t note; /* from `before` to `after` */
};

static void *targets[HOOK_COUNT];

/* Failure is never cached: the library may be loaded later. */
void *hook_target(enum hook_id id, const void *caller)
{
    void *target = __atomic_load_n(&targets[id], __ATOMIC_RELAXED);
    if (UNLIKELY(!target) && (target = find_real(hooks[id].library, hooks[id].name, caller)))
        __atomic_store_n(&targets[id], target, __ATOMIC_RELAXED);
    return target;
}

static void record_failure(enum hook_id id, int result)
{
    uint32_t stack = stack_in_full();
    if (!recorder_enter())
        return;
    EMIT(call_failed, .call = intern_string(hooks[id].name), .result = result, .stack = stack);
    recorder_leave();
}

/* Per kind of hook: its library, when it is active, its result if the library is absent, and which results are
 * successes. Look-ups are always wrapped but open no trace: importing PyTorch makes them without using CUDA. */
#define LIBRARY_LOOKUP LIBRARY_DRIVER
#define ACTIVE_LOOKUP true
#define ACTIVE_DRIVER recorder_ready()
#define ACTIVE_NCCL recorder_ready()
#define ABSENT_LOOKUP CU_ERROR_NOT_INITIALIZED
#define ABSENT_DRIVER CU_ERROR_NOT_INITIALIZED
#define ABSENT_NCCL NCCL_INTERNAL_ERROR
#define BENIGN_LOOKUP(result) true
#define BENIGN_DRIVER(result) false
#define BENIGN_NCCL(result) ((result) == NCCL_IN_PROGRESS)

#define NOTHING (void)0
#define STREAM(stream) ((stream) ? (stream) : default_stream)
/* Follows the wrapper's `if (!call.result)`, and ends it. */
#define ALWAYS(statement) \
    { \
    } \
    statement

#define WRAP(per_thread, library, name, parameters, arguments, before, after) \
    EXPORT int name parameters \
    { \
        __typeof__(name) *target = hook_target(HOOK_##name, __builtin_return_address(0)); \
        if (UNLIKELY(!target)) \
            return ABSENT_##library; \
        if (UNLIKELY(!ACTIVE_##library)) \
            return target arguments; \
        __attribute__((unused)) cu_handle default_stream = per_thread ? CU_PER_THREAD_STREAM : NULL; \
        struct call call = {0}; \
        int *error = &errno, kept_error = *error; \
        before; \
        *error = kept_error; \
        call.result = target arguments; \
        kept_error = *error; \
        if (LIKELY(!call.result)) \
            after; \
        if (UNLIKELY(call.result) && !BENIGN_##library(call.result)) \
            record_failure(HOOK_##name, call.result); \
        *error = kept_error; \
        return call.result; \
    }
#include "hooks.def"

/* The library is linked with -Bsymbolic, so these addresses are our own wrappers whoever else exports the names. */
const struct hook hooks[HOOK_COUNT] = {
#define WRAP(per_thread, library, name, ...) {#name, LIBRARY_##library, (void *)name},
#include "hooks.def"
};
