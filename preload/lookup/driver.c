#include "driver.h"

#include "real_functions.h"

#define QUERY_NAME(name, ...) #name,
static const char *const names[] = {DRIVER_QUERIES(QUERY_NAME)};

void *driver_query(enum driver_query query)
{
    static void *functions[QUERY_COUNT];
    static char absent;
    void *function = __atomic_load_n(&functions[query], __ATOMIC_RELAXED);
    if (!function) {
        function = find_real(LIBRARY_DRIVER, names[query], NULL);
        if (!function && library_is_loaded(LIBRARY_DRIVER))
            function = &absent;
        __atomic_store_n(&functions[query], function, __ATOMIC_RELAXED);
    }
    return function == &absent ? NULL : function;
}

/* The legacy stream never captures, and asking about it during a capture is an error. */
static bool can_capture(cu_handle stream)
{
    return stream && stream != CU_LEGACY_STREAM;
}

struct capture_state capture_state_of(cu_handle stream)
{
    struct capture_state state = {0};
    if (!can_capture(stream))
        return state;
    int status = CU_NOT_CAPTURING;
    uint64_t id = 0;
    cu_handle graph = NULL;
    const cu_handle *last = NULL;
    const void *edges = NULL;
    size_t count = 0;
    /* The older form refuses to tell of dependencies whose edges carry data. */
    int result = DRIVER(cuStreamGetCaptureInfo_v3, stream, &status, &id, &graph, &last, &edges, &count);
    if (result == DRIVER_LACKS_QUERY)
        result = DRIVER(cuStreamGetCaptureInfo_v2, stream, &status, &id, &graph, &last, &count);
    state.is_capturing = !result && status != CU_NOT_CAPTURING;
    if (!result && status == CU_CAPTURE_ACTIVE)
        state = (struct capture_state){true, id + 1, graph, count == 1 ? *last : NULL};
    return state;
}

uint64_t capture_of_stream(cu_handle stream)
{
    int status = CU_NOT_CAPTURING;
    uint64_t id = 0;
    if (!can_capture(stream) || DRIVER(cuStreamGetCaptureInfo_v2, stream, &status, &id, NULL, NULL, NULL) ||
        status == CU_NOT_CAPTURING)
        return 0;
    return id + 1;
}

cu_handle current_context(void)
{
    cu_handle context = NULL;
    return DRIVER(cuCtxGetCurrent, &context) ? NULL : context;
}

unsigned current_device(void)
{
    int device = 0;
    /* A call that failed would show in the program's CUDA log. */
    return !current_context() || DRIVER(cuCtxGetDevice, &device) ? 0 : device;
}

unsigned device_of_stream(cu_handle stream)
{
    cu_handle context = NULL;
    bool is_default = !stream || stream == CU_LEGACY_STREAM || stream == CU_PER_THREAD_STREAM;
    if (is_default || capture_of_stream(stream) || DRIVER(cuStreamGetCtx, stream, &context) ||
        DRIVER(cuCtxPushCurrent_v2, context))
        return current_device();
    unsigned device = current_device();
    (void)DRIVER(cuCtxPopCurrent_v2, &context);
    return device;
}

int relax_capture_mode(void)
{
    int mode = CU_MODE_RELAXED;
    return DRIVER(cuThreadExchangeStreamCaptureMode, &mode) ? CU_MODE_RELAXED : mode;
}

void restore_capture_mode(const int *mode)
{
    int restored = *mode;
    if (restored != CU_MODE_RELAXED)
        (void)DRIVER(cuThreadExchangeStreamCaptureMode, &restored);
}
