#include "unit.h"

#include "analyzer/rules/memory/out_of_memory.c"
#include "evidence/leak_evidence.h"
#include "made_up.h"

static void hold(struct process *process, uint32_t stack, uint64_t bytes)
{
    struct holder *holder = growth_note_allocation(&process->growth, &(struct block){.stack = stack, .size = bytes});
    growth_note_free(&process->growth, &(struct block){.holder = holder, .size = holder->bytes - bytes});
}

static void end_step(struct process *process)
{
    growth_end_step(&process->growth, (struct growth_moment){.step = ++process->steps.step});
    growth_note_last_work(&process->growth, &process->symbols);
}

/* Line 1 takes 100 bytes more in each step, and line 2 gives some up. */
static struct process *leaking(uint64_t finished_steps, uint64_t given_up)
{
    struct process *process = new_process();
    for (uint64_t step = 1; step <= finished_steps; step++) {
        hold(process, 1, 100 * step);
        hold(process, 2, given_up * (finished_steps - step));
        end_step(process);
    }
    return process;
}

static bool leaks(struct process *process)
{
    struct leak leak = find_leak(process, ledger_device(&process->ledger, 0));
    RELEASE(&leak.sites);
    return leak.bytes_per_step > 0;
}

/* It leaks in each of the first steps of 200, and a loop ends with that. */
static struct process *leaking_in_first_loop(uint64_t steps)
{
    struct process *process = leaking(steps, 0);
    while (process->steps.step < 200)
        end_step(process);
    PUSH(&process->digest.loop_ends, steps);
    return process;
}

TEST(a_leak_lasts_and_is_no_exchange)
{
    /* The last step is never seen to finish. */
    EITHER_SIDE(STEPS_TO_JUDGE_GROWTH, leaks(leaking(11, 0)), leaks(leaking(10, 0)));
    EITHER_SIDE(MAIN_LOOP_PERCENT, leaks(leaking_in_first_loop(20)), leaks(leaking_in_first_loop(19)));
    EITHER_SIDE(LEAK_NET_PERCENT, leaks(leaking(16, 50)), leaks(leaking(16, 51)));
}

static bool leak_matters(uint64_t steps_until_full)
{
    struct process *process = leaking(16, 0);
    ledger_device(&process->ledger, 0)->sample.total = 100 * steps_until_full;
    return finding_by(&memory_growth_rule, process, NULL);
}

TEST(a_leak_that_never_fills_the_device_is_no_finding)
{
    EITHER_SIDE(STEPS_THAT_MATTER, leak_matters(1000000), leak_matters(1000001));
}

/* 20 steps gather 100 bytes each. */
static bool is_joined_into(uint64_t bytes)
{
    struct process *process = leaking(20, 0);
    ledger_device(&process->ledger, 0)->sample.total = MIB;
    hold(process, 3, bytes);
    return finding_by(&memory_growth_rule, process, NULL)->severity == SEVERITY_NOTE;
}

TEST(a_whole_is_about_as_large_as_its_parts)
{
    EITHER_SIDE(JOINED_SIZE_PERCENT, is_joined_into(1500), is_joined_into(1499));
    EITHER_SIDE(JOINED_SIZE_PERCENT, is_joined_into(2500), is_joined_into(2501));
}

TEST(a_later_loop_joins_nothing)
{
    struct process *process = leaking(20, 0);
    ledger_device(&process->ledger, 0)->sample.total = MIB;
    hold(process, 3, 2000);
    while (process->steps.step < 100)
        end_step(process);
    PUSH(&process->digest.loop_ends, 20);
    assert_int_equal(finding_by(&memory_growth_rule, process, NULL)->severity, SEVERITY_ERROR);
}

static bool died_of_it(uint64_t steps_later, uint64_t allocations_later)
{
    struct process *process = new_process();
    process->trace.header.exit_status = 1;
    process->steps.step = 7 + steps_later;
    process->out_of_memory = (struct out_of_memory){
        .request.step = 7, .position = 1, .reached_program = true, .allocations_since = allocations_later};
    return ran_out_of_memory(process);
}

TEST(a_job_may_do_a_little_more_as_it_dies)
{
    EITHER_SIDE(STEPS_WHILE_DYING, died_of_it(1, 0), died_of_it(2, 0));
    EITHER_SIDE(ALLOCATIONS_WHILE_DYING, died_of_it(0, 1000), died_of_it(0, 1001));
}

static bool is_shared(uint64_t unexplained)
{
    struct process *process = new_process();
    struct device *device = ledger_device(&process->ledger, 0);
    device->most_rest = unexplained;
    return describe_sharing(find_sharing(job_of(process), process, device));
}

TEST(the_cause_of_running_out_is_large_enough_to_be_it)
{
    EITHER_SIDE(ROOM_PER_REQUEST, has_room(201, 100), has_room(200, 100));
    EITHER_SIDE(MORE_THAN_A_CONTEXT, is_shared(1536 * MIB + 1), is_shared(1536 * MIB));
}

static bool lists_part(uint64_t of_1000)
{
    struct finding *finding = new_finding(new_process());
    add_parts(finding, &finding->speaker->ledger,
              &(struct usage){.parts = {[PART_TENSORS] = 1000 - of_1000, [PART_NCCL] = of_1000}});
    return count_subjects(finding, "part") == 2;
}

static bool lists_holder(uint64_t beside_1000)
{
    struct process *process = new_process();
    struct finding *finding = new_finding(process);
    struct item tensors[] = {{.size = 1000, .stack = 1}, {.size = beside_1000, .stack = 2}};
    add_holders(finding,
                &(struct inventory){.process = process, .symbols = &process->symbols, .tensors = {tensors, 2, 2}}, 0);
    return count_subjects(finding, "holder") == 2;
}

static bool lists_leak(double of_1000)
{
    struct finding *finding = new_finding(new_process());
    struct leak_site sites[] = {{&(struct holder){.stack = 1}, .bytes_per_step = 1000 - of_1000},
                                {&(struct holder){.stack = 2}, .bytes_per_step = of_1000}};
    add_leak_sites(finding, &(struct leak){finding->speaker, .bytes_per_step = 1000, .sites = {sites, 2, 2}});
    return count_subjects(finding, "growing") == 2;
}

TEST(what_is_small_is_not_listed)
{
    EITHER_SIDE(LISTED_PART_PERCENT, lists_part(10), lists_part(9));
    EITHER_SIDE(LISTED_HOLDER_PERCENT, lists_holder(50), lists_holder(49));
    EITHER_SIDE(LISTED_LEAK_PERCENT, lists_leak(50), lists_leak(49));
}

/* Each of the last so many of 100 steps has a capture that grows the pool. */
static bool has_pool_growth(const char *cause, uint64_t captures, uint64_t held, uint64_t needed)
{
    struct process *process = new_process();
    struct device *device = ledger_device(&process->ledger, 0);
    struct pool *pool = NULL;
    process->steps.step = 100;
    for (uint64_t i = 1; i <= captures; i++)
        pools_grow(&process->pools, &pool, 0, i * MIB,
                   (struct pool_growth){.capture = i, .stack = 1, .step = 100 - captures + i, .bytes = MIB});
    device->pools_at_last_launch = held;
    device->peak_pool_tensors = needed;
    const struct finding *finding = finding_by(&pool_growth_rule, process, NULL);
    return finding && has_cause(finding, cause);
}

TEST(pools_are_too_large_or_never_stop_growing)
{
    EITHER_SIDE(POOL_EXCESS_FACTOR, has_pool_growth("excess", 2, 900 * MIB, 300 * MIB),
                has_pool_growth("excess", 2, 900 * MIB - 1, 300 * MIB));
    EITHER_SIDE(POOL_EXCESS_BYTES, has_pool_growth("excess", 2, 257 * MIB, MIB),
                has_pool_growth("excess", 2, 257 * MIB - 1, MIB));
    EITHER_SIDE(LATE_POOL_GROWTH_STEPS, has_pool_growth("unbounded", 8, 8 * MIB, 0),
                has_pool_growth("unbounded", 7, 8 * MIB, 0));
    assert_false(has_pool_growth("unbounded", 8, MIB, 0));
}

static bool regresses(struct job_totals before, struct job_totals now)
{
    struct process *process = new_process();
    process->has_tensors = true;
    process->peak_allocated = now.peak_allocated;
    process->peak_reserved = now.peak_reserved;
    process->kernels = (struct kernel_counts){.in_graphs = now.graph_kernels, .eager = now.eager_kernels};
    return finding_by(&regression_rule, process, &(struct baseline){.totals = before});
}

static bool reserving_regresses(uint64_t before, uint64_t now)
{
    return regresses((struct job_totals){.peak_reserved = before}, (struct job_totals){.peak_reserved = now});
}

static bool coverage_regresses(uint64_t before, uint64_t now)
{
    return regresses((struct job_totals){.graph_kernels = before, .eager_kernels = 100 - before},
                     (struct job_totals){.graph_kernels = now, .eager_kernels = 100 - now});
}

TEST(a_regression_is_beyond_the_tolerance_and_beyond_rounding)
{
    EITHER_SIDE(DEFAULT_TOLERANCE_PERCENT, reserving_regresses(1000 * MIB, 1100 * MIB + 1),
                reserving_regresses(1000 * MIB, 1100 * MIB));
    EITHER_SIDE(RESERVED_SLACK, reserving_regresses(2 * MIB, 22 * MIB + 1), reserving_regresses(2 * MIB, 22 * MIB));
    EITHER_SIDE(COVERAGE_SLACK_PERCENT, coverage_regresses(5, 3), coverage_regresses(5, 4));
}
