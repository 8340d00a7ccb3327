/* The names and descriptions of errors, and the driver's log. */
#include "driver.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LOG_LINES = 100, LINE_SIZE = 256, MOST_LISTENERS = 8 };

struct CUlogsCallbackEntry_st {
    CUlogsCallback function;
    void *data;
};

static char lines[LOG_LINES][LINE_SIZE];
static CUlogIterator lines_written;
static struct CUlogsCallbackEntry_st listeners[MOST_LISTENERS];

CUresult cuGetErrorName(CUresult error, const char **name)
{
    switch (error) {
#define ERROR(code) \
    case code: \
        *name = #code; \
        return CUDA_SUCCESS;
#include "driver_errors.def"
    }
    *name = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    static const struct {
        CUresult error;
        const char *text;
    } descriptions[] = {
        {CUDA_SUCCESS, "no error"},
        {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
        {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
        {CUDA_ERROR_NOT_INITIALIZED, "initialization error"},
        {CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"},
        {CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"},
        {CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"},
        {CUDA_ERROR_INVALID_CONTEXT, "invalid device context"},
        {CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"},
        {CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"},
        {CUDA_ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"},
        {CUDA_ERROR_NOT_FOUND, "named symbol not found"},
        {CUDA_ERROR_NOT_READY, "device not ready"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
        {CUDA_ERROR_NOT_SUPPORTED, "operation not supported"},
        {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"},
        {CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "operation failed due to a previous error during capture"},
        {CUDA_ERROR_STREAM_CAPTURE_MERGE, "operation would result in a merge of separate capture sequences"},
        {CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "capture was not ended in the same stream as it began"},
        {CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "capturing stream has unjoined work"},
        {CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "dependency created on uncaptured work in another stream"},
        {CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
         "operation would make the legacy stream depend on a capturing blocking stream"},
        {CUDA_ERROR_CAPTURED_EVENT, "operation not permitted on an event last recorded in a capturing stream"},
        {CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
         "attempt to terminate a thread-local capture sequence from another thread"},
        {CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph update was not performed because it included changes which "
                                               "violated constraints specific to instantiated graph update"},
    };
    for (size_t i = 0; i < COUNT(descriptions); i++) {
        if (descriptions[i].error == error) {
            *text = descriptions[i].text;
            return CUDA_SUCCESS;
        }
    }
    return cuGetErrorName(error, text);
}

void log_error(const char *reason)
{
    char message[LINE_SIZE];
    struct timespec now;
    struct tm clock;
    LOCKED();
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &clock);
    snprintf(lines[lines_written++ % LOG_LINES], LINE_SIZE, "[%02d:%02d:%02d.%03ld][%d][CUDA][E] %.190s\n",
             clock.tm_hour, clock.tm_min, clock.tm_sec, now.tv_nsec / 1000000, (int)syscall(SYS_gettid), reason);
    snprintf(message, sizeof message, "%s", reason);
    for (size_t i = 0; i < MOST_LISTENERS; i++)
        if (listeners[i].function)
            listeners[i].function(listeners[i].data, CU_LOG_LEVEL_ERROR, message, strlen(message));
}

CUresult cuLogsRegisterCallback(CUlogsCallback function, void *data, CUlogsCallbackHandle *handle)
{
    LOCKED();
    EXPECT(function, INVALID_VALUE);
    for (size_t i = 0; i < MOST_LISTENERS; i++) {
        if (!listeners[i].function) {
            listeners[i] = (struct CUlogsCallbackEntry_st){function, data};
            if (handle)
                *handle = &listeners[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle)
{
    LOCKED();
    EXPECT(handle && handle->function, INVALID_VALUE);
    handle->function = NULL;
    return CUDA_SUCCESS;
}

CUresult cuLogsCurrent(CUlogIterator *iterator, unsigned flags)
{
    LOCKED();
    *iterator = lines_written;
    return CUDA_SUCCESS;
}

CUresult cuLogsDumpToMemory(CUlogIterator *iterator, char *buffer, size_t *size, unsigned flags)
{
    LOCKED();
    EXPECT(buffer && size && *size, INVALID_VALUE);
    /* When the buffer is short, the newest lines are the ones to keep. */
    CUlogIterator first = lines_written;
    for (size_t needed = 1; first > (iterator ? *iterator : 0) && lines_written - first < LOG_LINES; first--) {
        needed += strlen(lines[(first - 1) % LOG_LINES]);
        if (needed > *size)
            break;
    }
    char *end = buffer;
    *end = '\0';
    for (; first < lines_written; first++)
        end = stpcpy(end, lines[first % LOG_LINES]);
    *size = end - buffer;
    if (iterator)
        *iterator = lines_written;
    return CUDA_SUCCESS;
}
