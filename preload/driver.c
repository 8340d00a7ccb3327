#include "driver.h"

#include "resolve.h"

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

uint64_t capture_of_stream(cu_handle stream)
{
    int status = CU_NOT_CAPTURING;
    uint64_t id = 0;
    /* The legacy stream never captures, and asking about it during a capture is an error. */
    if (!stream || stream == CU_LEGACY_STREAM ||
        DRIVER(cuStreamGetCaptureInfo_v2, stream, &status, &id, NULL, NULL, NULL) || status == CU_NOT_CAPTURING)
        return 0;
    return id + 1;
}

unsigned current_device(void)
{
    cu_handle context = NULL;
    int device = 0;
    /* A call that failed would show in the program's CUDA log. */
    return DRIVER(cuCtxGetCurrent, &context) || !context || DRIVER(cuCtxGetDevice, &device) ? 0 : device;
}
