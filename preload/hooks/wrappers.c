/* Expands hooks.def into the exported wrappers. */
#include "wrappers.h"

#include "base/hot_path.h"
#include "base/quick_clock.h"
#include "cupti/gpu_time.h"
#include "device/contexts.h"
#include "device/device_memory.h"
#include "device/pools.h"
#include "device/streams.h"
#include "failures.h"
#include "graphs/captures.h"
#include "graphs/graph_building.h"
#include "graphs/graphs.h"
#include "kernels/eager.h"
#include "kernels/events.h"
#include "kernels/in_flight.h"
#include "kernels/kernel_names.h"
#include "kernels/waits.h"
#include "lifecycle.h"
#include "memory/allocating.h"
#include "memory/memory.h"
#include "memory/pageable.h"
#include "missed_calls.h"
#include "nccl/collectives.h"
#include "nccl/communicators.h"
#include "nccl/nccl_thread.h"
#include "process/process_info.h"

#include <errno.h>
#include <string.h>

struct call {
    int result;
    cu_handle stream;
    uint64_t ended_capture;
    union { /* from `before` to `after` */
        uint64_t note;
        struct launch_mark mark;
        struct before_instantiate instantiate;
    };
};

/* The kinds of hook. Importing PyTorch looks functions up without using CUDA, so that alone opens no trace. */
struct hook_kind {
    bool opens_trace, changes_memory;
    enum { NO_FAILURES, STICKY_FAILURES, ALL_FAILURES } records;
    int result_if_absent, pending_result;
};
static const struct hook_kind KIND_LOOKUP = {false, false, NO_FAILURES, CU_ERROR_NOT_INITIALIZED, 0};
static const struct hook_kind KIND_INIT = {false, false, ALL_FAILURES, CU_ERROR_NOT_INITIALIZED, 0};
static const struct hook_kind KIND_WITNESS = {false, false, STICKY_FAILURES, CU_ERROR_NOT_INITIALIZED, 0};
static const struct hook_kind KIND_DRIVER = {true, false, ALL_FAILURES, CU_ERROR_NOT_INITIALIZED, CU_ERROR_NOT_READY};
/* Its `before` and `after` leave errno alone. */
static const struct hook_kind KIND_KERNEL = {true, false, ALL_FAILURES, CU_ERROR_NOT_INITIALIZED, CU_ERROR_NOT_READY};
static const struct hook_kind KIND_WAIT = {true, false, ALL_FAILURES, CU_ERROR_NOT_INITIALIZED, CU_ERROR_NOT_READY};
static const struct hook_kind KIND_MEMORY = {true, true, ALL_FAILURES, CU_ERROR_NOT_INITIALIZED, 0};
static const struct hook_kind KIND_NCCL = {true, false, ALL_FAILURES, NCCL_INTERNAL_ERROR, NCCL_IN_PROGRESS};

static inline bool is_recorded_failure(struct hook_kind kind, int result)
{
    return kind.records == ALL_FAILURES ? result != kind.pending_result
                                        : kind.records == STICKY_FAILURES && is_sticky(result);
}

static RARE int kernel_launch_failed(const char *name, int result, cu_handle stream)
{
    int kept_error = errno;
    if (is_recorded_failure(KIND_KERNEL, result))
        on_failure(name, result, stream, 0);
    errno = kept_error;
    return result;
}

/* Swaps an answer of cuGetProcAddress for our wrapper.
 * The driver answers with one of its exports, so the pointer tells which version and stream variant was meant. */
static void wrap_entry_point(const char *name, void **function)
{
    if (!name || !function || !*function || is_ours(*function))
        return;
    size_t length = strlen(name);
    enum hook_id relative = HOOK_COUNT;
    for (enum hook_id id = 0; id < HOOK_COUNT; id++) {
        if (strncmp(hooks[id].name, name, length) != 0 || (hooks[id].name[length] && hooks[id].name[length] != '_'))
            continue;
        if (hook_target(id, NULL) == *function) {
            *function = wrappers[id];
            return;
        }
        relative = id;
    }
    if (relative != HOOK_COUNT)
        *function = missed_calls_stub_for(relative, *function);
}

static __attribute__((noinline)) void on_unusual_launch(cu_handle function, cu_handle stream)
{
    int kept_error = errno;
    if (!any_capture_is_open() || !on_kernel_during_capture(stream, function))
        eager_count(function, stream);
    errno = kept_error;
}

/* The usual launch calls nothing, and so saves no registers. */
static inline __attribute__((always_inline)) void on_kernel_launch(cu_handle function, cu_handle stream)
{
    if (any_capture_is_open() || !eager_count_if_usual(function, stream))
        on_unusual_launch(function, stream);
}

#define NOTHING (void)0
#define ON(handle) (call.stream = (handle) ?: default_stream)
/* For a call whose work is not followed. The report names it. */
#define NOTE_UNFOLLOWED(name) \
    ({ \
        static bool is_described; \
        describe_unfollowed_call(TRACE_UNFOLLOWED_PREFIX name, &is_described); \
    })
/* Follows the wrapper's `if (!call.result)`, and ends it. */
#define ALWAYS(statement) \
    { \
    } \
    statement

static THREAD_LOCAL const void *early_caller;

/* Calls that come before the target is known, or the trace is open, take a detour. If the wrapper itself saw to that,
 * it would have to save its arguments on every call. */
#define WRAP(per_thread, kind, name, parameters, arguments, before, after) \
    EXPORT int name parameters; \
    static RARE int early_##name parameters \
    { \
        __typeof__(name) *target = hook_target(HOOK_##name, early_caller); \
        if (!target) \
            return KIND_##kind.result_if_absent; \
        return !KIND_##kind.opens_trace || recorder_ready() ? name arguments : target arguments; \
    } \
    __attribute__((noinline)) int name parameters \
    { \
        __typeof__(name) *target = __atomic_load_n(&hook_targets[HOOK_##name], __ATOMIC_RELAXED); \
        if (UNLIKELY(!target || (KIND_##kind.opens_trace && !recorder_is_on()))) { \
            if (target && recorder_is_off()) \
                return target arguments; \
            early_caller = __builtin_return_address(0); \
            return early_##name arguments; \
        } \
        __attribute__((unused)) cu_handle default_stream = per_thread ? CU_PER_THREAD_STREAM : NULL; \
        struct call call = {0}; \
        if (&KIND_##kind == &KIND_KERNEL) { \
            before; \
            if (UNLIKELY(call.result = target arguments)) \
                return kernel_launch_failed(#name, call.result, call.stream); \
            if (true) \
                after; \
            return 0; \
        } \
        int *error = place_of_errno(), kept_error = *error; \
        if (KIND_##kind.changes_memory) \
            device_memory_call_begins(); \
        before; \
        bool waits = &KIND_##kind == &KIND_WAIT && before_device_wait(#name); \
        uint64_t began = &KIND_##kind == &KIND_WAIT ? quick_clock_us() : 0; \
        *error = kept_error; \
        call.result = target arguments; \
        kept_error = *error; \
        if (waits) \
            after_device_wait(call.result); \
        if (&KIND_##kind == &KIND_WAIT && !call.result) \
            on_host_wait(began); \
        if (LIKELY(!call.result)) \
            after; \
        if (KIND_##kind.changes_memory) \
            device_memory_call_ends(); \
        if (UNLIKELY(call.result) && is_recorded_failure(KIND_##kind, call.result)) \
            on_failure(#name, call.result, call.stream, call.ended_capture); \
        *error = kept_error; \
        return call.result; \
    }
#include "hooks.def"

/* The library is linked with -Bsymbolic, so these addresses are our own wrappers whoever else exports the names. */
void *const wrappers[HOOK_COUNT] = {
#define WRAP(per_thread, kind, name, ...) (void *)name,
#include "hooks.def"
};
