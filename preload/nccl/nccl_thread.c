#include "nccl_thread.h"

#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/heartbeat.h"
#include "trace/recorder.h"
#include "trace/writer.h"

static THREAD_LOCAL unsigned depth, group_depth;
static THREAD_LOCAL bool issues_nccl_calls, group_holds_waits;

bool nccl_enter(void)
{
    static bool described;
    if (UNLIKELY(!__atomic_load_n(&described, __ATOMIC_RELAXED)) &&
        !__atomic_exchange_n(&described, true, __ATOMIC_RELAXED))
        describe_nccl();
    return depth++ == 0;
}

bool nccl_leave(void)
{
    return --depth == 0;
}

bool inside_nccl(void)
{
    return depth;
}

void on_group_start(void)
{
    if (!group_depth++)
        EMIT_ALONE(group, .event = GROUP_STARTED);
}

void before_group_end(enum group_event event)
{
    if (group_depth && !--group_depth)
        EMIT_ALONE(group, .event = event);
}

bool inside_group(void)
{
    return group_depth;
}

void note_nccl_call(void)
{
    issues_nccl_calls = true;
}

void before_nccl_wait(const char *call, cu_handle communicator)
{
    uint32_t stack = stack_in_brief();
    EMIT_ALONE(wait_begin, .call = intern_string(call), .communicator = (uintptr_t)communicator, .stack = stack);
}

void end_nccl_wait(int result)
{
    note_nccl_call();
    group_holds_waits |= inside_group();
    if (!inside_group())
        EMIT_ALONE(wait_end, .result = result);
}

bool end_waits_of_group(int result)
{
    if (group_depth || !group_holds_waits)
        return false;
    group_holds_waits = false;
    EMIT_ALONE(wait_end, .result = result);
    return true;
}

bool before_device_wait(const char *call)
{
    if (LIKELY(!issues_nccl_calls) || depth || group_depth || !heartbeat_is_wanted())
        return false;
    before_nccl_wait(call, NULL);
    return true;
}

void after_device_wait(int result)
{
    EMIT_ALONE(wait_end, .result = result);
}
