#include "unit.h"

#include "support/base.h"
#include "support/words.h"

static const char *ranges(const uint64_t *numbers, size_t count, size_t most)
{
    number_list set = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(&set, numbers[i]);
    make_set(&set);
    const char *text = as_ranges("step", &set, most);
    RELEASE(&set);
    return text;
}

TEST(figures_read_as_people_write_them)
{
    assert_string_equal(as_number(22058), "22,058");
    assert_string_equal(counted(1, "launch"), "1 launch");
    assert_string_equal(counted(2, "launch"), "2 launches");
    assert_string_equal(as_bytes(512), "512 B");
    assert_string_equal(as_bytes(3 << 19), "1.5 MiB");
    assert_string_equal(as_byte_range(1024, 1025), "1.0 KiB");
    assert_string_equal(as_duration(200000000), "3 min 20 s");
}

TEST(a_share_is_never_rounded_to_none_or_all)
{
    assert_string_equal(as_percent(1, 1000), "<1%");
    assert_string_equal(as_percent(999, 1000), ">99%");
    assert_string_equal(as_percent(0, 0), "0%");
    assert_string_equal(as_percent(7, 7), "100%");
}

TEST(long_lists_of_ranges_keep_their_last)
{
    const uint64_t steps[] = {9, 2, 3, 4, 4, 7, 20, 21};
    assert_string_equal(ranges(steps, 1, 6), "step 9");
    assert_string_equal(ranges(steps, COUNT_OF(steps), 4), "steps 2-4, 7, 9, 20-21");
    assert_string_equal(ranges(steps, COUNT_OF(steps), 3), "steps 2-4, 7, ... 20-21");
}

TEST(text_from_a_trace_cannot_steer_a_terminal)
{
    const char hostile[] = "a\033[2J\xc2\x9b\xff\xed\xa0\x80 na\xc3\xafve\n\xe2\x82";
    assert_string_equal(printable(hostile, sizeof hostile - 1), "a?[2J?????? na\xc3\xafve ??");
}
