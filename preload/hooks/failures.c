#include "failures.h"

#include "cupti/gpu_time.h"
#include "device/open_captures.h"
#include "hints/hint.h"
#include "kernels/eager.h"
#include "kernels/in_flight.h"
#include "lifecycle.h"
#include "lookup/driver_log.h"
#include "names/collector.h"
#include "nvtx/nvtx_out.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_STICKY_FAILURES = 16 };

bool is_sticky(int result)
{
    static const int sticky[] = {CU_STICKY_ERRORS};
    for (size_t i = 0; i < COUNT_OF(sticky); i++)
        if (result == sticky[i])
            return true;
    return false;
}

/* No thread returns its error before the fault is in the trace, since any of them may abort the process. */
static void record_fault_once(const char *call, int result, uint32_t stack)
{
    static bool recorded;
    if (__atomic_load_n(&recorded, __ATOMIC_ACQUIRE))
        return;
    char *log = driver_log_tail();
    const char *name = NULL;
    if (DRIVER(cuGetErrorString, result, &name) || !name)
        name = "unknown error";
    uint64_t range = nvtx_out_begin("fault: %s (error %d, from %s)", name, result, call);
    gpu_time_flush();
    bool first = false;
    if (recorder_enter()) {
        first = !recorded;
        if (first) {
            eager_flush();
            in_flight_write_kernels();
            EMIT(fault, .call = intern_string(call), .result = result, .name = intern_string(name),
                 .log = intern_string(log), .stack = stack);
            __atomic_store_n(&recorded, true, __ATOMIC_RELEASE);
        }
        recorder_leave();
    }
    nvtx_out_end(range);
    free(log);
    if (first) {
        char symptom[256];
        snprintf(symptom, sizeof symptom, "the device has faulted: %s (error %d, from %s)", name, result, call);
        hint_say(symptom, "check");
    }
}

void on_failure(const char *call, int result, cu_handle stream, uint64_t capture)
{
    static uint64_t sticky_failures;
    bool sticky = is_sticky(result);
    if (!recorder_ready() || (sticky && __atomic_load_n(&sticky_failures, __ATOMIC_RELAXED) >= MAX_STICKY_FAILURES))
        return;
    uint32_t stack = stack_in_full();
    collector_note_work();
    if (sticky)
        record_fault_once(call, result, stack);
    if (!recorder_enter())
        return;
    __atomic_store_n(&sticky_failures, sticky_failures + sticky, __ATOMIC_RELAXED);
    EMIT(call_failed, .call = intern_string(call), .result = result, .stack = stack,
         .capture = capture ?: capture_joined_by(stream));
    recorder_leave();
}
