#include "unit.h"

#include "analysis/gpu_time_text.h"
#include "analyzer/analysis/outliers.c"
#include "analyzer/rules/ranks/collective_stall.c"
#include "made_up.h"
#include "output/html/page.h"

/* One of two ranks. It joined their communicator at 1 µs, has done nothing since, and was killed. */
static struct process *rank_alive_for(uint64_t time)
{
    struct process *process = new_process();
    struct member member = {.process = process, .identity = 1, .size = 2, .ready_time = 1};
    PUSH(&process->nccl.members, KEEP_COPY(member));
    process->trace.header.ending = ENDING_UNKNOWN;
    process->trace.header.alive_us = time;
    return process;
}

static bool is_stalled(uint64_t waited, uint64_t longest_pause)
{
    struct process *process = rank_alive_for(waited);
    process->nccl.longest_pause = longest_pause;
    PUSH(&process->nccl.waits, (struct wait){.call = "cuStreamSynchronize", .follows_collective = true});
    return long_wait_of(process, 0);
}

static bool waits_for_its_graphs(uint64_t waited)
{
    struct process *process = rank_alive_for(waited);
    process->nccl.members.items[0]->holders = 1;
    PUSH(&process->nccl.waits, (struct wait){.call = "ncclCommDestroy", .member = 1});
    return wait_for_graphs(process);
}

TEST(a_wait_is_a_stall_once_it_is_longer_than_healthy_ones)
{
    EITHER_SIDE(LEAST_STALL, is_stalled(10000000, 0), is_stalled(9999999, 0));
    EITHER_SIDE(STALL_PER_PAUSE, is_stalled(60 * SECONDS, 30 * SECONDS), is_stalled(60 * SECONDS - 1, 30 * SECONDS));
    EITHER_SIDE(BRIEF_WAIT, waits_for_its_graphs(1000000), waits_for_its_graphs(999999));
}

static bool is_busy(uint64_t idle)
{
    struct process *process = rank_alive_for(idle);
    process->trace.running = true;
    return may_yet_come(&(struct missing_call){.absent = {&process, 1, 1}});
}

static bool is_said_to_be_idle(uint64_t idle)
{
    struct finding *finding = new_finding(rank_alive_for(idle));
    add_absent(finding, finding->speaker);
    return figure_with_key(&finding->subjects.items[0]->figures, "idle");
}

TEST(an_absent_rank_is_busy_or_idle)
{
    EITHER_SIDE(BUSY_WITHIN, is_busy(2 * SECONDS - 1), is_busy(2 * SECONDS));
    EITHER_SIDE(HEARTBEATS_OF_IDLENESS, is_said_to_be_idle(200 * MILLISECONDS),
                is_said_to_be_idle(200 * MILLISECONDS - 1));
}

static bool was_killed_first(uint64_t lead)
{
    return ended_before((struct clocks){.on_one_host = true}, rank_alive_for(SECONDS), rank_alive_for(SECONDS + lead));
}

static bool exited_first_on_another_host(uint64_t run_time, uint64_t lead)
{
    struct process *first = rank_alive_for(1 + run_time), *second = rank_alive_for(1 + run_time + lead);
    first->trace.header.ending = second->trace.header.ending = ENDING_EXIT;
    return ended_before((struct clocks){.anchor = 1}, first, second);
}

TEST(a_rank_ended_first_only_if_no_error_of_clocks_explains_it)
{
    EITHER_SIDE(HEARTBEATS_MISSED, was_killed_first(300 * MILLISECONDS + 1), was_killed_first(300 * MILLISECONDS));
    EITHER_SIDE(CREATION_SPREAD, exited_first_on_another_host(0, 1001 * MILLISECONDS),
                exited_first_on_another_host(0, SECONDS));
    /* Each of the two clocks may drift by a second in that time. */
    EITHER_SIDE(CLOCK_DRIFT_PPM, exited_first_on_another_host(10000 * SECONDS, 3001 * MILLISECONDS),
                exited_first_on_another_host(10000 * SECONDS, 3 * SECONDS));
}

static bool is_stuck_on_the_gpu(uint64_t unfinished_for)
{
    struct process *process = rank_alive_for(unfinished_for);
    PUSH(&process->history.gpu.unfinished,
         (struct gpu_launch){.recording = keep(sizeof(struct recording)), .unfinished_at = unfinished_for});
    return describe_stuck_launch(process);
}

TEST(a_launch_is_stuck_after_some_seconds)
{
    EITHER_SIDE(STUCK_LAUNCH, is_stuck_on_the_gpu(3 * SECONDS), is_stuck_on_the_gpu(3 * SECONDS - 1));
}

/* So many of the ranks have that value, and the rest have the usual one. */
static bool are_outliers(size_t odd, size_t ranks, enum measure measure, uint64_t value, uint64_t usual)
{
    struct standing_among_peers *peers = keep(ranks * sizeof *peers);
    for (size_t rank = 0; rank < ranks; rank++) {
        peers[rank] = (struct standing_among_peers){new_process(), .role = 1};
        peers[rank].values[measure] = rank < odd ? value : usual;
        peers[rank].process->nccl.device_waits = usual;
    }
    compare_within_role(peers, ranks, measure);
    return peers[0].is_outlier[measure];
}

static bool is_outlier(enum measure measure, uint64_t value, uint64_t usual)
{
    return are_outliers(1, 4, measure, value, usual);
}

TEST(an_outlier_is_far_out_both_in_share_and_in_amount)
{
    EITHER_SIDE(OUTLIER_MEMORY_PERCENT, is_outlier(MEASURE_MEMORY, 1500 * MIB, 1000 * MIB),
                is_outlier(MEASURE_MEMORY, 1500 * MIB - 1, 1000 * MIB));
    EITHER_SIDE(OUTLIER_MEMORY_BYTES, is_outlier(MEASURE_MEMORY, 257 * MIB, MIB),
                is_outlier(MEASURE_MEMORY, 257 * MIB - 1, MIB));
    EITHER_SIDE(OUTLIER_RECORDINGS_FACTOR, is_outlier(MEASURE_RECORDINGS, 200, 100),
                is_outlier(MEASURE_RECORDINGS, 199, 100));
    EITHER_SIDE(OUTLIER_RECORDINGS, is_outlier(MEASURE_RECORDINGS, 9, 1), is_outlier(MEASURE_RECORDINGS, 8, 1));
    EITHER_SIDE(OUTLIER_WAITS_PERCENT, is_outlier(MEASURE_TIME, 10, 100), is_outlier(MEASURE_TIME, 11, 100));
    EITHER_SIDE(OUTLIER_PEER_WAITS, is_outlier(MEASURE_TIME, 0, 50), is_outlier(MEASURE_TIME, 0, 49));
    EITHER_SIDE(PEERS_PER_OUTLIER, are_outliers(2, 8, MEASURE_RECORDINGS, 50, 1),
                are_outliers(2, 7, MEASURE_RECORDINGS, 50, 1));
}

struct row {
    uint64_t duration, step_time, peak;
};

/* The HTML report puts the last rank first if it marks one of its cells. */
static bool is_marked(size_t ranks, struct row last, struct row usual)
{
    struct job *job = keep(sizeof *job);
    for (size_t rank = 0; rank < ranks; rank++) {
        struct process *process = new_process();
        struct row row = rank + 1 == ranks ? last : usual;
        process->duration = row.duration;
        process->peak_allocated = row.peak;
        growth_end_step(&process->growth, (struct growth_moment){process->growth.steps + 1, 0, 0});
        for (uint64_t step = 1; step < 4; step++)
            growth_end_step(&process->growth,
                            (struct growth_moment){process->growth.steps + 1, step * row.step_time, 0});
        PUSH(&job->processes, process);
    }
    process_list ordered = processes_by_interest(job, &(struct outcome){0});
    bool is_first = ordered.count && ordered.items[0] == LAST(&job->processes);
    RELEASE(&ordered);
    return is_first;
}

#define IS_MARKED(ranks, field, last, usual) \
    is_marked(ranks, (struct row){.field = (last)}, (struct row){.field = (usual)})

TEST(the_report_marks_a_figure_that_is_unlike_the_other_ranks)
{
    EITHER_SIDE(RANKS_FOR_A_NORM, IS_MARKED(3, peak, 0, 99 * MIB), IS_MARKED(2, peak, 0, 99 * MIB));
    EITHER_SIDE(RANK_AMOUNT_TOLERANCE, IS_MARKED(3, peak, 111 * MIB, 99 * MIB),
                IS_MARKED(3, peak, 110 * MIB - 1, 99 * MIB));
    EITHER_SIDE(RANK_TIME_TOLERANCE, IS_MARKED(3, duration, 125 * SECONDS + 1, 95 * SECONDS),
                IS_MARKED(3, duration, 125 * SECONDS, 95 * SECONDS));
    EITHER_SIDE(RANK_DURATION_SLACK, IS_MARKED(3, duration, 0, 5 * SECONDS + 1),
                IS_MARKED(3, duration, 0, 5 * SECONDS));
    EITHER_SIDE(RANK_STEP_TIME_SLACK, IS_MARKED(3, step_time, 0, 1001), IS_MARKED(3, step_time, 0, 1000));
}

TEST(the_kernels_of_each_nccl_release_are_known)
{
    assert_true(is_nccl_kernel("ncclKernel_AllReduce_RING_LL_Sum_float"));
    assert_true(is_nccl_kernel("ncclDevKernel_Generic"));
    assert_true(is_nccl_kernel("ncclSymDevKernel_AllGather_LL"));
    assert_true(is_nccl_kernel("ncclSymkDevKernel_AllGather_LL"));
    assert_false(is_nccl_kernel("vectorized_elementwise_kernel"));
}
