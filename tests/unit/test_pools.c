/* What graphs do with pools, and in which order, on models that no trace gave. */
#include "unit.h"

#include "made_up.h"

enum { BLOCK = 512, MAIN = 0x1000, SIDE = 0x2000, THIRD = 0x3000, EVENT = 7 };

TEST(events_put_streams_in_order_through_one_another)
{
    struct stream_order order = {0};
    struct mark first = order_add_work(&order, 0, MAIN, 1);
    order_record_event(&order, EVENT, first.stream);
    struct mark later = order_add_work(&order, 0, MAIN, 2);
    struct stream *side = order_stream(&order, 0, SIDE), *third = order_stream(&order, 0, THIRD);
    assert_false(order_comes_before(&order, first, side));
    order_wait_for_event(&order, EVENT, side);
    order_record_event(&order, EVENT, side);
    order_wait_for_event(&order, EVENT, third);
    assert_true(order_comes_before(&order, first, third));
    assert_false(order_comes_before(&order, later, third) || order_has_finished(&order, first));
    order_finish_stream(&order, 0, THIRD, 3);
    assert_true(order_has_finished(&order, first));
    assert_false(order_has_finished(&order, later));
    order_release(&order);
}

TEST(each_device_has_a_default_stream_of_its_own)
{
    struct stream_order order = {0};
    struct mark on_first = order_add_work(&order, 0, 0, 1), on_second = order_add_work(&order, 1, 0, 2);
    order_finish_stream(&order, 1, 1, 3);
    assert_true(order_has_finished(&order, on_second));
    assert_false(order_has_finished(&order, on_first));
    order_release(&order);
}

TEST(an_address_belongs_to_the_block_that_lay_there_when_the_node_was_captured)
{
    struct blocks *blocks = keep(sizeof *blocks);
    struct pool_outputs outputs = {0};
    struct pool_block made[] = {
        {MAIN, 4 * BLOCK, 1, .born = 1}, {MAIN, BLOCK, 2, .born = 3}, {SIDE, BLOCK, 3, .born = 4}};
    struct node_use uses[] = {
        {MAIN, 3, 1, ACCESS_WRITE, true}, {MAIN, 1, 0, ACCESS_READ, false}, {MAIN + 8, 4, 2, ACCESS_UPDATE, false}};
    struct pool_use *use = pool_use_of(NULL, &(node_use_list){uses, COUNT_OF(uses), 0},
                                       &(pool_block_list){made, COUNT_OF(made), 0}, &outputs, blocks);
    assert_true(made[1].starts_filled && made[1].is_read_next && made[1].is_written_later);
    assert_true(pool_use_writes(use, MAIN - 1, 2));
    assert_false(pool_use_writes(use, MAIN + BLOCK, BLOCK) || pool_use_writes(use, SIDE, BLOCK));
    pool_use_release(use);
}

static bool reports_lost_outputs(uint64_t times, uint64_t replays)
{
    struct process *process = new_process();
    struct recording *recording = keep(sizeof *recording);
    struct pool_block block = {.maker = recording};
    process->pool_conflicts.turns = replays;
    process->pool_conflicts.found[CONFLICT_LOST] =
        (struct pool_conflict){times, .overwriting.recording = recording, .block = &block};
    struct search search = {0, job_of(process), NULL, NULL, &(struct finding_set){0}};
    pool_conflict_rule.find_in_process(&search, process);
    finding_list found = take_findings(search.found);
    free(found.items);
    return found.count;
}

TEST(outputs_that_are_lost_only_in_a_warm_up_are_no_finding)
{
    EITHER_SIDE(LOST_OUTPUTS_PERCENT, reports_lost_outputs(25, 100), reports_lost_outputs(24, 100));
}
