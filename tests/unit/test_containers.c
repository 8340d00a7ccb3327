#include "unit.h"

#include "preload/base/containers.c"

static int times_out_of_memory;

static void count_no_memory(void)
{
    times_out_of_memory++;
}

/* Few keys keep the table small, so that runs wrap round its end; many make it grow. The model is a plain array. */
static void compare_with_model(unsigned seed, size_t keys, uint64_t stride)
{
    uint64_t *model = calloc(keys, sizeof *model);
    struct map map = {0};
    size_t count = 0;
    for (uint64_t step = 1; step <= 50000; step++) {
        size_t index = rand_r(&seed) % keys;
        uint64_t key = (index + 1) * stride;
        assert_int_equal(map_get(&map, key), model[index]);
        count -= model[index] != 0;
        if (rand_r(&seed) % 3) {
            assert_true(map_put(&map, key, step));
            model[index] = step;
            count++;
        } else {
            assert_int_equal(map_take(&map, key), model[index]);
            model[index] = 0;
        }
        assert_int_equal(map.count, count);
    }
    FOR_EACH(slot, &map) {
        assert_int_equal(slot->value, model[slot->key / stride - 1]);
        count--;
    }
    assert_int_equal(count, 0);
    free(map.slots);
    free(model);
}

TEST(map_agrees_with_a_model)
{
    for (unsigned seed = 1; seed <= 8; seed++) {
        compare_with_model(seed, 30, seed);
        compare_with_model(seed, 5000, 1ull << 5 * seed);
    }
}

TEST(empty_map_has_nothing)
{
    struct map map = {0};
    assert_int_equal(map_get(&map, 1), 0);
    assert_int_equal(map_take(&map, 1), 0);
    FOR_EACH(slot, &map) {
        fail();
    }
}

TEST(key_zero_is_refused_and_never_found)
{
    struct map map = {0};
    assert_true(map_put(&map, 1, 2));
    assert_false(map_put(&map, 0, 3));
    assert_int_equal(map_get(&map, 0), 0);
    assert_int_equal(map_take(&map, 0), 0);
    assert_int_equal(map.count, 1);
    free(map.slots);
}

TEST(list_keeps_its_items_as_it_grows)
{
    LIST_OF(int) list = {0};
    for (int i = 0; i < 1000; i++)
        assert_true(LIST_APPEND(&list, i * i));
    assert_int_equal(list.count, 1000);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.items[i], i * i);
    free(list.items);
}

const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

TEST(list_that_cannot_grow_says_so)
{
    LIST_OF(uint64_t) list = {0};
    volatile size_t too_many = SIZE_MAX / 4;
    assert_true(LIST_APPEND(&list, 5));
    size_t capacity = list.capacity;
    containers_on_no_memory(count_no_memory);
    assert_false(LIST_RESERVE(&list, too_many));
    assert_int_equal(times_out_of_memory, 1);
    assert_int_equal(list.capacity, capacity);
    free(list.items);
}
