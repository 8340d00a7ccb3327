/* A stand-in for the part of CUPTI that traces whole graphs, on the stand-in driver. A replay takes a microsecond per
 * node. SIM_CUPTI_STUCK_AT=N: the Nth launch and all later ones never finish. SIM_CUPTI_FAIL=CALL: that call fails. */
#include "tests/device/common/launch_observer.h"
#include "tests/device/common/support.h"

#include <cupti.h>
#include <time.h>

typedef struct {
    uint8_t *bytes;
    size_t size, used;
    bool is_complete;
} Buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc handler;
static void *handler_data;
static bool calls_back, traces;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static Buffer *buffers;
static size_t buffer_count;
static uint64_t launches, last_end;

static CUptiResult failure_of(const char *call)
{
    const char *failing = getenv("SIM_CUPTI_FAIL");
    return failing && !strcmp(failing, call) ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are NVIDIA's. */

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result ? "CUPTI_ERROR_UNKNOWN" : "CUPTI_SUCCESS";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *timestamp = now.tv_sec * 1000000000ull + now.tv_nsec;
    return CUPTI_SUCCESS;
}

static void store(CUpti_ActivityGraphTrace2 record)
{
    if (!buffer_count || buffers[buffer_count - 1].used + sizeof record > buffers[buffer_count - 1].size) {
        Buffer fresh = {.is_complete = true};
        request(&fresh.bytes, &fresh.size, &(size_t){0});
        APPEND(buffers, buffer_count, fresh);
    }
    Buffer *buffer = &buffers[buffer_count - 1];
    memcpy(buffer->bytes + buffer->used, &record, sizeof record);
    buffer->used += sizeof record;
    buffer->is_complete &= record.end != 0;
}

static void observe(const ObservedLaunch *launch)
{
    HOLD(&lock);
    /* Other calls take numbers too. */
    CUpti_ActivityGraphTrace2 record = {.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .correlationId = 3 * ++launches};
    for (CUpti_ApiCallbackSite site = CUPTI_API_ENTER; calls_back && site <= CUPTI_API_EXIT; site++)
        handler(handler_data, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
                &(CUpti_CallbackData){.callbackSite = site, .correlationId = record.correlationId});
    if (!launch->faults && launches < setting("SIM_CUPTI_STUCK_AT", UINT64_MAX)) {
        cuptiGetTimestamp(&record.start);
        record.start = record.start > last_end ? record.start : last_end;
        last_end = record.end = record.start + 1000 * launch->nodes;
    }
    /* As on an H200, a fault takes the times of all the launches that were not yet handed over. */
    for (Buffer *buffer = buffers; launch->faults && buffer < buffers + buffer_count; buffer++)
        for (size_t at = 0; at < buffer->used; at += sizeof record)
            ((CUpti_ActivityGraphTrace2 *)(buffer->bytes + at))->start = 0;
    if (traces)
        store(record);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *data)
{
    TRY(failure_of(__func__));
    HOLD(&lock);
    if (handler)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    handler = callback;
    handler_data = data;
    *subscriber = (CUpti_SubscriberHandle)&handler;
    cuStandInObserveLaunches(observe);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    HOLD(&lock);
    handler = NULL;
    calls_back = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId call)
{
    HOLD(&lock);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch)
        calls_back = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc source,
                                           CUpti_BuffersCallbackCompleteFunc sink)
{
    TRY(failure_of(__func__));
    HOLD(&lock);
    request = source;
    complete = sink;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    TRY(failure_of(__func__));
    HOLD(&lock);
    traces |= kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    HOLD(&lock);
    traces &= kind != CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
    return CUPTI_SUCCESS;
}

/* Unless it is forced, a flush keeps the buffers that hold an unfinished record. */
CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    TRY(failure_of(__func__));
    HOLD(&lock);
    size_t kept = 0;
    for (size_t i = 0; i < buffer_count; i++) {
        if (buffers[i].is_complete || flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
            complete(NULL, 0, buffers[i].bytes, buffers[i].size, buffers[i].used);
        else
            buffers[kept++] = buffers[i];
    }
    buffer_count = kept;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(CUpti_ActivityGraphTrace2) : buffer;
    if (next >= buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
