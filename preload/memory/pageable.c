#include "pageable.h"

#include "device/open_captures.h"
#include "lookup/driver.h"
#include "memory.h"
#include "nccl/nccl_thread.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

/* A loop may capture the same copy for ever. Past this many records, each stack gets only one. */
enum { RECORDS_OF_ANY_STACK = 4096 };
/* Each takes a question to the driver. */
enum { UPLOADS_OF_A_STACK = 64 };

/* 0 if the driver disowns the address. This form of the query answers for any pointer, and so puts no error in the
 * program's log. */
static unsigned memory_type_of(const struct cu_copy_side *side)
{
    unsigned type = 0;
    if (side->memory_type != CU_HOST_MEMORY && side->memory_type != CU_UNIFIED_MEMORY)
        return side->memory_type;
    int result =
        DRIVER(cuPointerGetAttributes, 1, (int[]){CU_POINTER_MEMORY_TYPE}, (void *[]){&type}, copy_side_start(side));
    return result ? CU_UNIFIED_MEMORY : type;
}

bool copy_side_is_pinned(const struct cu_copy_side *side)
{
    return memory_type_of(side) == CU_HOST_MEMORY;
}

static void check_side(const struct cu_copy_side *side, struct record_pageable_copy record)
{
    static unsigned written;
    static struct map stacks;
    record.address = copy_side_start(side);
    if (!side->memory_type || memory_type_of(side))
        return;
    record.stack = stack_in_full();
    if (!recorder_enter())
        return;
    /* The driver also disowns device addresses with no memory behind them yet, such as an allocation node's. */
    if (!memory_covers(record.address) && (written < RECORDS_OF_ANY_STACK || !map_get(&stacks, record.stack + 1))) {
        emit_pageable_copy(&record);
        map_put(&stacks, record.stack + 1, ++written);
    }
    recorder_leave();
}

void pageable_check(const struct cu_copy_node *copy, uint64_t capture)
{
    if (inside_nccl())
        return;
    RELAXED_SCOPE;
    struct record_pageable_copy record = {.capture = capture, .bytes = copy_bytes(copy)};
    check_side(&copy->target, record);
    record.is_source = true;
    check_side(&copy->source, record);
}

/* The node tells of every form of copy in the same way. */
void pageable_check_captured(cu_handle node, uint64_t capture)
{
    int kind = 0;
    struct cu_copy_node copy = {0};
    if (!DRIVER(cuGraphNodeGetType, node, &kind) && kind == NODE_COPY &&
        !DRIVER(cuGraphMemcpyNodeGetParams, node, &copy))
        pageable_check(&copy, capture);
}

void pageable_check_upload(cu_address source)
{
    static struct map uploads; /* by stack */
    if (any_capture_is_open() || inside_nccl())
        return;
    uint32_t stack = stack_of_tensor();
    if (!recorder_enter())
        return;
    uint64_t count = map_get(&uploads, stack + 1);
    if (count < UPLOADS_OF_A_STACK)
        map_put(&uploads, stack + 1, count + 1);
    recorder_leave();
    if (count < UPLOADS_OF_A_STACK &&
        !memory_type_of(&(struct cu_copy_side){.memory_type = CU_UNIFIED_MEMORY, .device = source}))
        EMIT_ALONE(pageable_transfer, .stack = stack);
}
