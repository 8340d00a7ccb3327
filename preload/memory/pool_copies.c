#include "pool_copies.h"

#include "kernels/eager.h"
#include "kernels/in_flight.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

/* Around all that was allocated during captures. The reader knows what of that is a pool. */
static cu_address lowest = UINT64_MAX, highest;

void pool_copies_note_segment(cu_address address, size_t size)
{
    __atomic_store_n(&lowest, address < lowest ? address : lowest, __ATOMIC_RELAXED);
    __atomic_store_n(&highest, address + size > highest ? address + size : highest, __ATOMIC_RELAXED);
}

static void check_end(cu_address address, bool is_source)
{
    if (address < __atomic_load_n(&lowest, __ATOMIC_RELAXED) ||
        address >= __atomic_load_n(&highest, __ATOMIC_RELAXED) || !in_flight_has_seen_graphs())
        return;
    uint32_t stack = is_source ? stack_of_tensor() : 0;
    if (!recorder_enter())
        return;
    eager_flush();
    EMIT(pool_copy, .address = address, .is_source = is_source, .stack = stack);
    recorder_leave();
}

void pool_copies_check(cu_address target, cu_address source)
{
    check_end(source, true);
    check_end(target, false);
}
