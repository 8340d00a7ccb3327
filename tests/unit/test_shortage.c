#include "unit.h"

#include "analyzer/analysis/shortage.c"
#include "made_up.h"

/* The process holds 1000 MiB. */
static int verdict_on(uint64_t missing, uint64_t least_missing, uint64_t idle, uint64_t garbage)
{
    struct shortage shortage = {.missing = missing * MIB, .least_missing = least_missing * MIB};
    shortage.spare[SPARE_FOR_FREE(IN_IDLE_POOL)] = idle * MIB;
    shortage.spare[SPARE_FOR_NEEDLESS(GARBAGE)] = garbage * MIB;
    judge(&shortage, 1000 * MIB);
    return shortage.verdict;
}

TEST(a_cause_is_enough_and_is_more_than_the_last_straw)
{
    EITHER_SIDE(CAUSE_PERCENT, verdict_on(2, 2, 50, 0) == SHORT_BY_LARGEST, verdict_on(2, 2, 49, 0) != SHORT_BY_DEMAND);
    assert_int_equal(verdict_on(300, 300, 200, 100), SHORT_BY_SEVERAL);
    assert_int_equal(verdict_on(300, 300, 200, 99), SHORT_BY_DEMAND);
    assert_int_equal(verdict_on(300, 2, 200, 99), SHORT_UNPROVED);
}

TEST(the_limit_is_read_from_the_message)
{
    double rounding = 0;
    assert_true(limit_in("of which 7.00 GiB is free. 400.00 MiB allowed; Of the", &rounding) == 400 * MIB);
    assert_true(limit_in("1.50 GiB allowed", &rounding) == 1536 * MIB && rounding > 5 * MIB);
    assert_true(limit_in("iB allowed", &rounding) == 0 && limit_in(NULL, &rounding) == 0);
}

static bool is_pinned(uint64_t of_100)
{
    struct item tensor = {.size = of_100 * MIB};
    struct torch_segment segment = {{.size = 100 * MIB}, .live_bytes = tensor.size, .tensor_count = 1};
    return tensor_that_pins(&(struct inventory){.tensors = {&tensor, 1, 1}}, &segment);
}

/* Each tensor has a pass and a stream of its own. */
static bool is_needless(enum needless_kind kind, size_t count, const struct tensor_name *name)
{
    struct process *process = new_process();
    struct item tensors[8];
    for (size_t i = 0; i < count; i++)
        tensors[i] = (struct item){.size = 32 * MIB, .stack = 1, .name = name, .pass = i, .stream = i + 1};
    return needless_in(&(struct inventory){.process = process, .tensors = {tensors, count, count}}, process)
        .parts[kind]
        .bytes;
}

TEST(what_can_be_spared)
{
    struct path_history path = {.text = "kept[*]", .owner = "__main__"};
    struct tensor_name in_list = {&path, .length = 8, .role = TENSOR_OTHER},
                       weight = {&path, .length = 8, .role = TENSOR_PARAMETER};
    EITHER_SIDE(PINNING_PERCENT, is_pinned(10), is_pinned(11));
    EITHER_SIDE(BATCHES_OF_A_PILE, is_needless(NEEDLESS_RESULT, 6, &in_list),
                is_needless(NEEDLESS_RESULT, 5, &in_list));
    EITHER_SIDE(STREAMS_WITH_WORKSPACES, is_needless(NEEDLESS_WORKSPACE, 6, NULL),
                is_needless(NEEDLESS_WORKSPACE, 5, NULL));
    assert_false(is_needless(NEEDLESS_RESULT, 8, &weight) || is_needless(NEEDLESS_WORKSPACE, 8, &weight));
}

static bool has_cycle(uint64_t steps, uint64_t bytes_per_step, uint64_t peak)
{
    struct process *process = new_process();
    process->peak_allocated = peak;
    for (uint64_t step = 1; step <= steps; step++)
        garbage_note_free(&process->garbage, &(struct block){.stack = 1, .size = bytes_per_step, .step = step});
    garbage_end_collection(&process->garbage, true);
    return finding_by(&reference_cycle_rule, process, NULL);
}

static bool is_stranded(uint64_t streams, uint64_t bytes_each)
{
    struct process *process = new_process();
    for (uint64_t i = 1; i <= streams; i++)
        stream_caches_note(&process->stream_caches,
                           &(struct holding){.block = {.stack = 1, .size = bytes_each, .step = i}, .stream = i}, 1, 1);
    ledger_device(&process->ledger, 0)->fullest.reserved = streams * bytes_each;
    return finding_by(&stranded_cache_rule, process, NULL);
}

TEST(waste_is_large_and_comes_from_many_steps)
{
    EITHER_SIDE(STEPS_OF_GARBAGE, has_cycle(3, 100 * MIB, 0), has_cycle(2, 100 * MIB, 0));
    EITHER_SIDE(LEAST_GARBAGE, has_cycle(64, MIB, 0), has_cycle(63, MIB, 0));
    EITHER_SIDE(WASTED_PERCENT, has_cycle(100, MIB, 1000 * MIB), has_cycle(99, MIB, 1000 * MIB));
    EITHER_SIDE(STRANDING_STREAMS, is_stranded(8, 100 * MIB), is_stranded(7, 100 * MIB));
    EITHER_SIDE(LEAST_STRANDED, is_stranded(9, 32 * MIB), is_stranded(9, 32 * MIB - 1));
}

static bool leaks_streams(uint64_t count)
{
    struct process *process = new_process();
    ledger_device(&process->ledger, 0);
    while (process->steps.step < count) {
        growth_change(&process->growth,
                      growth_holder(&process->growth, (struct site){1, 0}, growth_index(GROWING_STREAMS, 0)), 1);
        growth_end_step(&process->growth, (struct growth_moment){.step = ++process->steps.step});
    }
    growth_note_last_work(&process->growth, &process->symbols);
    return finding_by(&memory_growth_rule, process, NULL);
}

static struct process *rank_working_on(long rank)
{
    struct process *process = new_process();
    process->rank = rank;
    PUSH(&process->properties, (struct property){"device.0.uuid", "first"});
    PUSH(&process->properties, (struct property){"device.1.uuid", "second"});
    PUSH(&process->contexts, (struct context){true, {1, 0}});
    ledger_device(&process->ledger, rank)->allocations = 100;
    return process;
}

static bool strays(uint64_t allocations_on_first)
{
    struct process *guest = rank_working_on(1);
    struct search search = {.job = job_of(rank_working_on(0)), .found = &(struct finding_set){0}};
    ledger_device(&guest->ledger, 0)->allocations = allocations_on_first;
    stray_context_rule.find_in_process(&search, guest);
    finding_list found = take_findings(search.found);
    bool is_found = found.count;
    RELEASE(&found);
    return is_found;
}

TEST(pools_of_streams_and_ranks_with_two_devices_are_no_waste)
{
    EITHER_SIDE(LEAKED_STREAMS, leaks_streams(40), leaks_streams(39));
    EITHER_SIDE(STRAY_ALLOCATIONS_PERCENT, strays(25), strays(26));
}
