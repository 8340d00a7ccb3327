#include "unit.h"

#include "analysis/rise.h"
#include "thresholds.h"

struct climb {
    struct staircase stairs;
    uint64_t step, bytes;
};

static struct climb *from_nothing(void)
{
    return keep(sizeof(struct climb));
}

static struct climb *then(struct climb *climb, uint64_t times, uint64_t every, int64_t bytes)
{
    while (times--)
        staircase_note(&climb->stairs, climb->step += every, climb->bytes += bytes);
    return climb;
}

static uint64_t since(const struct climb *climb)
{
    struct rise rise = find_rise(&climb->stairs, climb->step);
    return rise.bytes_per_step > 0 ? rise.since : 0;
}

static struct climb *rising(uint64_t times, uint64_t every, int64_t bytes)
{
    return then(from_nothing(), times, every, bytes);
}

TEST(a_leak_has_several_rises_and_keeps_its_rate)
{
    EITHER_SIDE(LEAST_RISES, since(rising(4, 10, 100)), since(rising(3, 10, 100)));
    EITHER_SIDE(LEAK_KEPT_RATE_PERCENT, since(then(rising(9, 1, 100), 8, 1, 50)),
                since(then(rising(9, 1, 100), 8, 1, 49)));
}

static uint64_t after_fast_start(uint64_t quarter, int64_t last_rate)
{
    return since(then(then(rising(quarter + 1, 1, 1000), 2 * quarter, 1, 100), quarter, 1, last_rate));
}

TEST(a_leak_may_follow_a_fast_start)
{
    EITHER_SIDE(STEADY_RATE_PERCENT, after_fast_start(8, 80), after_fast_start(8, 79));
    EITHER_SIDE(RISES_AFTER_FAST_START, since(then(rising(4, 1, 1000), 28, 1, 100)),
                since(then(rising(4, 1, 1000), 27, 1, 100)));
}

static uint64_t after_pause(uint64_t pause, uint64_t rises)
{
    return since(then(then(rising(10, 1, 100), 1, pause, 100), rises - 1, 2, 100));
}

TEST(a_leak_begins_after_a_pause_that_stands_out)
{
    EITHER_SIDE(ONSET_PAUSE_FACTOR, after_pause(9, 30) == 19, after_pause(8, 30) == 18);
    EITHER_SIDE(RISES_AFTER_A_PAUSE, after_pause(100, 12), after_pause(100, 11));
}

static uint64_t after_tooth_of_20(uint64_t rises)
{
    return since(then(then(rising(20, 1, 100), 1, 1, -2000), rises, 1, 100));
}

TEST(what_has_fallen_before_must_rise_much_further)
{
    EITHER_SIDE(TEETH_TO_OUTGROW, after_tooth_of_20(61), after_tooth_of_20(60));
}

TEST(a_long_rise_takes_bounded_room_and_keeps_its_onset_and_rate)
{
    struct climb *climb = then(then(rising(3000, 1, 512), 1, 5000, 4096), 100000, 3, 4096);
    struct rise rise = find_rise(&climb->stairs, climb->step);
    assert_in_range(climb->stairs.flights.count, 2, 48);
    assert_int_equal(rise.since, 8000);
    assert_int_equal(3 * rise.bytes_per_step + 0.5, 4096);
}
