#include "device_memory.h"

#include "base/quick_clock.h"
#include "contexts.h"
#include "lookup/driver.h"
#include "pools.h"
#include "trace/recorder.h"
#include "trace/writer.h"

/* cuMemGetInfo can take hundreds of microseconds, so after start-up the gap follows what a sample last cost. */
enum { DENSE_SAMPLES = 512, GAP_PER_COST = 500, MIN_GAP_US = 10000, MAX_GAP_US = 250000 };
enum { ATTEMPTS_WHEN_NEEDED = 3 };

static struct device_state {
    struct record_device_memory last; /* needs the lock */
    uint64_t pool_reserved;           /* as in `last`, for use without the lock */
    bool in_use, has_allocation_nodes;
    bool refused; /* as after a fault; asking again would fill the program's log */
} devices[TRACE_MAX_DEVICES];

static uint64_t calls_begun, calls_ended, next_due, dense_samples;
static THREAD_LOCAL unsigned own_open_calls;

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

void device_memory_call_begins(void)
{
    own_open_calls++;
    __atomic_fetch_add(&calls_begun, 1, __ATOMIC_SEQ_CST);
}

void device_memory_call_ends(void)
{
    __atomic_fetch_add(&calls_ended, 1, __ATOMIC_SEQ_CST);
    own_open_calls--;
}

static bool read_usage(struct record_device_memory *figures)
{
    struct device_state *state = &devices[figures->device];
    cu_handle context = LOAD(state->refused) ? NULL : context_on(figures->device);
    bool borrowed = context != current_context();
    if (!context || (borrowed && DRIVER(cuCtxPushCurrent_v2, context)))
        return false;
    size_t available = 0, total = 0;
    bool refused = DRIVER(cuMemGetInfo_v2, &available, &total);
    if (borrowed)
        (void)DRIVER(cuCtxPopCurrent_v2, &context);
    STORE(state->refused, refused);
    figures->used = total - available;
    figures->total = total;
    return !refused;
}

uint64_t device_memory_used(unsigned device)
{
    struct record_device_memory figures = {.device = device};
    return device < TRACE_MAX_DEVICES && read_usage(&figures) ? figures.used : 0;
}

static uint64_t graph_reserved(unsigned device)
{
    uint64_t bytes = 0;
    RELAXED_SCOPE;
    return DRIVER(cuDeviceGetGraphMemAttribute, (int)device, CU_GRAPH_MEMORY_RESERVED, &bytes) ? 0 : bytes;
}

/* Returns false if it was dropped because of another thread's call, which `insist` rules out. */
static __attribute__((noinline)) bool try_sample(unsigned device, bool insist)
{
    uint64_t ended = LOAD(calls_ended), begun = LOAD(calls_begun);
    if (!insist && begun - ended != own_open_calls)
        return false;
    struct device_state *state = &devices[device];
    struct record_device_memory figures = {.device = device};
    if (!read_usage(&figures))
        return true;
    figures.pool_reserved = pools_reserved(device);
    figures.graph_reserved = LOAD(state->has_allocation_nodes) ? graph_reserved(device) : 0;
    if (!recorder_enter())
        return true;
    bool sound = insist || LOAD(calls_begun) == begun;
    if (sound) {
        if (figures.pool_reserved < state->last.pool_reserved)
            pools_forget_pages();
        state->last = figures;
        STORE(state->pool_reserved, figures.pool_reserved);
        emit_device_memory(&figures);
    }
    recorder_leave();
    return sound;
}

void device_memory_sample(unsigned device)
{
    if (device >= TRACE_MAX_DEVICES)
        return;
    STORE(devices[device].in_use, true);
    for (int attempt = 1; !try_sample(device, attempt == ATTEMPTS_WHEN_NEEDED); attempt++)
        continue;
}

void device_memory_sample_if_due(void)
{
    uint64_t due = LOAD(next_due), now = quick_clock_last_us(); /* the caller has just written a record */
    if (LIKELY(now < due) ||
        !__atomic_compare_exchange_n(&next_due, &due, now + MAX_GAP_US, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    for (unsigned device = 0; device < TRACE_MAX_DEVICES; device++)
        if (LOAD(devices[device].in_use))
            try_sample(device, false);
    int64_t gap = (int64_t)(quick_clock_us() - now) * GAP_PER_COST;
    STORE(next_due, now + (gap < MIN_GAP_US ? MIN_GAP_US : gap > MAX_GAP_US ? MAX_GAP_US : gap));
}

/* The pool's own counter is cheap to read, and resizing a pool costs the driver far more than a sample. */
static bool pools_were_resized(unsigned device)
{
    return pools_reserved(device) != LOAD(devices[device].pool_reserved);
}

static bool take_dense_sample(void)
{
    return __atomic_fetch_add(&dense_samples, 1, __ATOMIC_RELAXED) < DENSE_SAMPLES;
}

static bool deserves_own_sample(enum memory_kind kind, unsigned device)
{
    if (kind == MEMORY_STREAM_ORDERED)
        return pools_were_resized(device);
    bool takes_device_memory = kind == MEMORY_PLAIN || kind == MEMORY_PHYSICAL || kind == MEMORY_MAPPING;
    return takes_device_memory && take_dense_sample();
}

void device_memory_after_change(enum memory_kind kind, unsigned device)
{
    if (device >= TRACE_MAX_DEVICES)
        return;
    struct device_state *state = &devices[device];
    if (kind == MEMORY_GRAPH)
        STORE(state->has_allocation_nodes, true);
    if (kind == MEMORY_PLAIN) /* the call needed a healthy context */
        STORE(state->refused, false);
    if (!LOAD(state->in_use))
        device_memory_sample(device);
    else if (deserves_own_sample(kind, device))
        try_sample(device, false);
    else
        device_memory_sample_if_due();
}

void device_memory_after_executable_destroy(void)
{
    if (take_dense_sample())
        STORE(next_due, 0);
    device_memory_sample_if_due();
}

/* Allocation nodes get their memory when their graph is launched. */
void device_memory_after_graph_launch(bool first_of_executable)
{
    for (unsigned device = 0; UNLIKELY(first_of_executable) && device < TRACE_MAX_DEVICES; device++)
        if (LOAD(devices[device].has_allocation_nodes))
            try_sample(device, false);
    device_memory_sample_if_due();
}

void after_pool_destroy(cu_handle pool, int device, int result)
{
    if (device >= 0 && result)
        pool_note_use(pool, device);
    else if (device >= 0)
        device_memory_after_change(MEMORY_STREAM_ORDERED, device);
}

void on_pool_trim(cu_handle pool)
{
    int device = pool_device(pool);
    pools_forget_pages();
    if (device >= 0)
        device_memory_after_change(MEMORY_STREAM_ORDERED, device);
}

uint64_t device_memory_smallest_total(void)
{
    uint64_t smallest = 0;
    for (size_t device = 0; device < COUNT_OF(devices); device++)
        if (devices[device].last.total && (!smallest || devices[device].last.total < smallest))
            smallest = devices[device].last.total;
    return smallest;
}

void device_memory_restate(void)
{
    for (size_t device = 0; device < COUNT_OF(devices); device++)
        if (devices[device].last.total)
            emit_device_memory(&devices[device].last);
}
