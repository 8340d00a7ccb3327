#include "collectives.h"

#include "base/containers.h"
#include "communicators.h"
#include "graphs/captures.h"
#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/heartbeat.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <string.h>

static THREAD_LOCAL unsigned depth, group_depth;
static THREAD_LOCAL bool issues_nccl_calls, group_holds_waits;

static LIST_OF(struct record_live_calls) counts;
static struct map count_numbers; /* from a hash of the other fields to its index, plus one */

static uint64_t key_of(const struct record_live_calls *calls)
{
    return mix(mix(0, calls->communicator), 4 * calls->peer + calls->direction);
}

/* NCCL drops a collective of nothing. */
static void count_call(const char *call, const struct record_collective *collective)
{
    struct record_live_calls calls = {.communicator = collective->communicator};
    calls.direction = !strcmp(call, "ncclSend")   ? DIRECTION_SEND
                      : !strcmp(call, "ncclRecv") ? DIRECTION_RECEIVE
                                                  : DIRECTION_ALL;
    calls.peer = calls.direction == DIRECTION_ALL ? 0 : collective->peer;
    if (collective->capture || (!collective->count && calls.direction == DIRECTION_ALL))
        return;
    uint64_t number = map_get(&count_numbers, key_of(&calls));
    if (number || (LIST_APPEND(&counts, calls) && map_put(&count_numbers, key_of(&calls), number = counts.count)))
        counts.items[number - 1].count++;
}

void nccl_forget_counts(cu_handle communicator)
{
    for (size_t i = counts.count; i--;) {
        if (counts.items[i].communicator != (uintptr_t)communicator)
            continue;
        map_put(&count_numbers, key_of(&counts.items[--counts.count]), i + 1);
        map_take(&count_numbers, key_of(&counts.items[i]));
        counts.items[i] = counts.items[counts.count];
    }
}

void nccl_restate(void)
{
    for (size_t i = 0; i < counts.count; i++)
        emit_live_calls(&counts.items[i]);
}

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

/* Recorded on entry, since the call may never return. */
void on_collective(const char *call, cu_handle communicator, cu_handle stream, struct record_collective collective)
{
    adopt_if_new(communicator);
    issues_nccl_calls = true;
    collective.communicator = (uintptr_t)communicator;
    collective.stream = (uintptr_t)stream;
    collective.capture = open_capture_of(stream);
    collective.stack = stack_in_brief();
    if (!recorder_enter())
        return;
    collective.call = intern_string(call);
    emit_collective(&collective);
    totals.collectives++;
    count_call(call, &collective);
    recorder_leave();
}

void on_register(cu_handle communicator, const void *buffer, size_t bytes, bool is_window)
{
    adopt_if_new(communicator);
    uint32_t stack = stack_in_brief();
    EMIT_ALONE(registration, .communicator = (uintptr_t)communicator, .address = (uintptr_t)buffer, .size = bytes,
               .is_window = is_window, .stack = stack);
}

void on_deregister(cu_handle communicator, bool is_window)
{
    EMIT_ALONE(deregistration, .communicator = (uintptr_t)communicator, .is_window = is_window);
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

/* Calls that would have waited do so at the end of their group. */
void after_group_end(int result)
{
    if (group_depth || !group_holds_waits)
        return;
    group_holds_waits = false;
    EMIT_ALONE(wait_end, .result = result);
    adopt_children_of_group(result);
    recount_peers();
}

bool inside_group(void)
{
    return group_depth;
}

static void begin_wait(const char *call, cu_handle communicator)
{
    uint32_t stack = stack_in_brief();
    EMIT_ALONE(wait_begin, .call = intern_string(call), .communicator = (uintptr_t)communicator, .stack = stack);
}

void before_nccl_wait(const char *call, cu_handle communicator)
{
    begin_wait(call, communicator);
}

void after_nccl_wait(cu_handle communicator, int result)
{
    issues_nccl_calls = true;
    group_holds_waits |= inside_group();
    if (!inside_group())
        EMIT_ALONE(wait_end, .result = result);
    if (inside_group() || result == NCCL_IN_PROGRESS)
        note_in_progress(communicator);
    recount_peers();
}

bool before_device_wait(const char *call)
{
    if (LIKELY(!issues_nccl_calls) || depth || group_depth || !heartbeat_is_wanted())
        return false;
    begin_wait(call, NULL);
    return true;
}

void after_device_wait(int result)
{
    EMIT_ALONE(wait_end, .result = result);
}
