/* What every part of the stand-in libcuda shares: the lock, handles, errors, devices and contexts. */
#pragma once
#include "awaited.h"
#include "driver_api.h"
#include "support.h"

#include <stdatomic.h>

/* One lock guards the whole model. Launches outside a capture read only atomic or constant fields, and go without. */
extern pthread_mutex_t driver_mutex;
#define LOCKED() HOLD(&driver_mutex)

/* ---- handles.c: objects that start with a HandleKind. Their memory is never returned, so that a stale handle can be
 * recognised, and the latest one freed is the next one given out. */
typedef enum {
    HANDLE_FREE,
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_KERNEL,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_KINDS
} HandleKind;

void *handle_new(HandleKind kind, size_t size);
void handle_free(void *handle);

static inline bool handle_is(const void *handle, HandleKind kind)
{
    return handle && *(const HandleKind *)handle == kind;
}

/* ---- errors.c */
void log_error(const char *reason);

static inline CUresult fail(CUresult result, const char *reason)
{
    log_error(reason);
    return result;
}

#define EXPECT(condition, error) \
    do { \
        if (!(condition)) \
            return fail(CUDA_ERROR_##error, "Expected " #condition); \
    } while (0)

/* ---- device.c */
typedef struct {
    int ordinal;
    unsigned primary_references;
    bool primary_is_active;
    size_t capacity, used;
    size_t executable_bytes, executable_reserve;                      /* in use, and the pages ever taken for them */
    cuuint64_t graph_memory[CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH + 1]; /* by attribute */
    CUcontext primary;
    CUmemoryPool default_pool, current_pool;
} Device;

CUresult driver_ready(void);
CUresult device_find(Device **device, CUdevice ordinal);
CUresult device_charge(Device *device, size_t size);

/* ---- waiting.c: what queued work waits for, besides time */
typedef struct {
    Awaited *items;
    size_t count;
} Waits;

void waits_merge(Waits *into, const Waits *from);
void waits_clear(Waits *waits);
bool waits_are_over(Waits *waits);
/* Call it without the lock. */
void waits_sit_out(Waits *waits);
void stream_await(Awaited awaited);
/* Calls a host function, which may give the stream something to wait for. */
void run_host_function(CUstream stream, CUhostFn function, void *data);

/* ---- context.c */
typedef uint64_t Tick;

struct CUctx_st {
    HandleKind kind;
    Device *device;
    CUstream legacy_stream;
    atomic_int blocking_captures; /* blocking streams that are capturing, which bar the legacy stream */
    _Atomic Tick busy_until;
    Waits waits;
    _Atomic Tick fault_at; /* when queued work will touch unmapped memory; 0 if none will */
    _Atomic CUresult sticky_error;
    size_t limits[CU_LIMIT_MAX];
    uint64_t peers; /* a bit for each device whose memory it may use */
};

/* The thread's context, or the reason why it cannot be used. */
CUresult context_current(CUcontext *context);
CUresult context_drain(CUcontext context);

/* ---- timeline.c: logical time, which decides when queued work counts as finished */
void timeline_start(void);
void timeline_submit(CUstream stream);
void timeline_schedule_fault(CUstream stream);
CUresult timeline_poll(CUcontext context, Tick finish);
CUresult timeline_wait(CUcontext context, Tick finish);
