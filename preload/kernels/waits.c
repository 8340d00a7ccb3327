#include "waits.h"

#include "base/quick_clock.h"
#include "eager.h"
#include "nccl/nccl_thread.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

void on_host_wait(uint64_t began)
{
    uint64_t now = quick_clock_us();
    if (inside_nccl())
        return;
    uint32_t stack = stack_in_brief();
    if (!recorder_enter())
        return;
    eager_flush();
    EMIT(host_wait, .microseconds = now > began ? now - began : 0, .stack = stack);
    recorder_leave();
}
