#include "unit.h"

#include "analyzer/evidence/name_evidence.c"
#include "made_up.h"

static struct path_history list = {.text = "kept[*]", .owner = "train"};
static struct tensor_name in_list = {.path = &list, .container = "list"};

/* The stack holds 100 bytes, and began to leak in step 10. */
static bool is_named(uint64_t bytes, uint64_t blocks, uint64_t step)
{
    struct holding_path found = {
        .name = &in_list, .blocks = blocks, .bytes_of_all_paths = bytes, .bytes_of_stack = 100, .step = step};
    struct finding *finding = new_finding(new_process());
    add_keeper(finding, finding->speaker,
               &(struct holder){.paths = &(struct holding_paths){.best = found, .latest = found}}, 10);
    return has_subject(finding, KEEPER);
}

TEST(a_keeper_holds_much_of_a_leak_that_has_gone_on)
{
    EITHER_SIDE(KEPT_PERCENT, is_named(40, 1, 20), is_named(39, 1, 20));
    EITHER_SIDE(KEPT_BLOCKS, is_named(1, 64, 20), is_named(1, 63, 20));
    EITHER_SIDE(STEPS_TO_SEE_KEEPER, is_named(100, 1, 16), is_named(100, 1, 15));
}

static bool grows_from_10_to(uint64_t nodes, uint32_t dimensions, uint64_t first_step)
{
    struct tensor_name latest = {.step = 20, .shape.dimensions = dimensions};
    struct path_history path = {.text = "total",
                                .owner = "train",
                                .latest = &latest,
                                .tensors = 1,
                                .first_graph_size = 10,
                                .graph_size = nodes,
                                .first_graph_step = first_step};
    return growing_graph(&(struct names){.paths = &path}, 20);
}

TEST(a_graph_that_holds_a_leak_grows)
{
    EITHER_SIDE(GRAPH_GROWTH_FACTOR, grows_from_10_to(30, 2, 1), grows_from_10_to(29, 2, 1));
}

TEST(a_sum_that_is_first_seen_late_need_only_keep_pace_with_the_steps)
{
    assert_true(grows_from_10_to(14, 0, 16));
    assert_false(grows_from_10_to(14, 2, 16));
    assert_false(grows_from_10_to(14, 0, 1));
    assert_false(grows_from_10_to(10, 0, 19));
}

static const char *described(const char *shape)
{
    struct tensor_name name = {.type = 15, .shape = parse_shape((struct text){shape, strlen(shape)})};
    return describe_tensor(&name, &name.shape, &name.shape);
}

TEST(a_shape_is_read_or_left_out)
{
    assert_string_equal(described("3,0,96"), "3 x 0 x 96 bfloat16");
    assert_string_equal(described(""), "scalar bfloat16");
    assert_string_equal(described("?"), "");
    assert_string_equal(described("1,1,1,1,1,1,1,1,1"), "");
}
