#include "unit.h"

#include "load/nccl_loader.h"
#include "made_up.h"

static struct loader *new_loader(void)
{
    struct loader *loader = keep(sizeof *loader);
    loader->process = new_process();
    loader->symbols = &loader->process->symbols;
    loader->process->nccl.is_used = true;
    load_nccl_begin(loader);
    return loader;
}

static bool is_padding(uint64_t size, uint64_t other_size)
{
    struct size_sum one = {0}, other = {0};
    size_sum_add(&one, size);
    size_sum_add(&other, other_size);
    return !size_sums_differ(one, other);
}

TEST(only_large_blocks_are_padded_and_only_so_much)
{
    EITHER_SIDE(ALLOCATOR_SLACK, is_padding(2 * MIB, 3 * MIB), is_padding(2 * MIB, 3 * MIB + 1));
    EITHER_SIDE(ALLOCATOR_SLACK, is_padding(MIB + 1, MIB + 512), is_padding(MIB, MIB + 512));
}

static bool is_charged(uint64_t bytes, uint64_t nodes)
{
    struct loader *loader = new_loader();
    load_graph_record(loader, &(struct record){TAG_body, .body = {.id = 1, .nodes = nodes}});
    for (uint64_t node = 0; node < nodes; node++)
        load_graph_record(loader, &(struct record){TAG_node, .node = {.kind = NODE_MEMSET}});
    load_graph_record(loader,
                      &(struct record){TAG_instantiate,
                                       .instantiate = {.recording = 1, .body = 1, .stack = 1, .device_bytes = bytes}});
    return history_find(&loader->process->history, 1)->device_bytes == bytes;
}

TEST(an_executable_is_not_charged_with_another_processs_growth)
{
    EITHER_SIDE(EXECUTABLE_BYTES_AT_MOST, is_charged(64 * MIB, 0), is_charged(64 * MIB + 1, 0));
    EITHER_SIDE(EXECUTABLE_BYTES_PER_NODE_AT_MOST, is_charged(65 * MIB, 16), is_charged(65 * MIB + 1, 16));
}

static struct loader *with_communicator(void)
{
    struct loader *loader = new_loader();
    load_nccl_record(loader,
                     &(struct record){TAG_communicator, .communicator = {.handle = 1, .identity = 1, .size = 2}});
    return loader;
}

static void issue_collective(struct loader *loader)
{
    load_nccl_record(loader, &(struct record){TAG_collective, .collective = {.communicator = 1, .count = 1}});
}

static bool is_long_wait(uint64_t time)
{
    struct loader *loader = with_communicator();
    issue_collective(loader);
    load_nccl_record(loader, &(struct record){.tag = TAG_wait_begin});
    loader->time += time;
    load_nccl_record(loader, &(struct record){.tag = TAG_wait_end});
    load_nccl_end(loader);
    return loader->process->nccl.long_device_waits;
}

TEST(a_wait_for_the_device_is_long_once_it_is_more_than_the_call)
{
    EITHER_SIDE(LONG_DEVICE_WAIT, is_long_wait(10000), is_long_wait(9999));
}

static bool pause_counts_before(uint64_t late_call)
{
    struct loader *loader = with_communicator();
    for (uint64_t call = 1; call <= 12; call++) {
        loader->time += call == late_call ? 60 * SECONDS : 1;
        issue_collective(loader);
    }
    load_nccl_end(loader);
    return loader->process->nccl.longest_pause == 60 * SECONDS;
}

TEST(pauses_before_the_first_collectives_are_start_up)
{
    EITHER_SIDE(NCCL_WARM_UP_CALLS, pause_counts_before(9), pause_counts_before(8));
}

/* What is known, at the end of a step that records, of a block that was allocated earlier and kept. */
static struct change_tally growth_seen(uint64_t allocating_step, uint64_t recording_step)
{
    struct loader *loader = new_loader();
    struct origin *origin = churn_note_allocation(&loader->process->churn, &(struct block){.stack = 1, .size = 512});
    for (uint64_t step = allocating_step; step <= recording_step; step++)
        churn_end_step(&loader->process->churn, step, step == recording_step, &loader->blocks);
    return origin->changes[CHANGE_GROWTH];
}

TEST(a_change_counts_after_the_first_steps_and_shortly_before_a_recording)
{
    EITHER_SIDE(FIRST_COMPARABLE_STEP, growth_seen(3, 3).steps, growth_seen(2, 2).steps);
    EITHER_SIDE(STEPS_FROM_CHANGE_TO_RECORDING, growth_seen(10, 12).steps_before_recording,
                growth_seen(10, 13).steps_before_recording);
}
