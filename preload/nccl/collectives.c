#include "collectives.h"

#include "base/hot_path.h"
#include "call_counts.h"
#include "communicators.h"
#include "device/open_captures.h"
#include "names/asking.h"
#include "nccl_thread.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <string.h>

static RARE void learn(struct collective_call *call)
{
    call->name_id = intern_string(call->name);
    call->direction = !strcmp(call->name, "ncclSend")   ? DIRECTION_SEND
                      : !strcmp(call->name, "ncclRecv") ? DIRECTION_RECEIVE
                                                        : DIRECTION_ALL;
}

/* Recorded on entry, since the call may never return. */
void on_collective(struct collective_call *call, cu_handle communicator, cu_handle stream,
                   struct record_collective *collective)
{
    adopt_if_new(communicator);
    note_nccl_call();
    collective->communicator = (uintptr_t)communicator;
    collective->stream = (uintptr_t)stream;
    collective->capture = open_capture_of(stream);
    collective->stack = stack_in_brief();
    if (!recorder_enter())
        return;
    if (UNLIKELY(!call->name_id))
        learn(call);
    collective->call = call->name_id;
    emit_collective(collective);
    totals.collectives++;
    names_note_collective();
    nccl_count_call(call->direction, collective);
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
