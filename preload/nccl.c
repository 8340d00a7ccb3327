#include "nccl.h"

#include "captures.h"
#include "definitions.h"
#include "process_info.h"
#include "recorder.h"
#include "stacks.h"
#include "writer.h"

static THREAD_LOCAL unsigned depth;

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
    collective.communicator = (uintptr_t)communicator;
    collective.stream = (uintptr_t)stream;
    collective.capture = open_capture_of(stream);
    collective.stack = stack_in_brief();
    if (!recorder_enter())
        return;
    collective.call = intern_string(call);
    emit_collective(&collective);
    totals.collectives++;
    recorder_leave();
}

/* The id holds the address at which the ranks meet, so only its hash is kept. */
void on_communicator(cu_handle communicator, const struct nccl_id *id, int rank, int size)
{
    uint32_t stack = stack_in_full();
    if (!recorder_enter())
        return;
    EMIT(communicator, .handle = (uintptr_t)communicator, .identity = hash_bytes(id, sizeof *id), .rank = rank,
         .size = size, .stack = stack);
    recorder_leave();
}
