#include "unit.h"

#include "preload/hints/hint.c"
#include "preload/hints/pool_hint.c"

struct trace_file trace;
struct record_epoch_end totals;

long launcher_rank(void)
{
    return -1;
}

void say(const char *format, ...)
{
    fail_msg("a hint is decided apart from being printed: %s", format);
}

static void start(void)
{
    memset(&hint, 0, sizeof hint);
    memset(&pools, 0, sizeof pools);
    memset(&totals, 0, sizeof totals);
}

struct habit {
    bool repeats;
    uint64_t replays, updates;
};

static bool go_on(uint64_t recordings, struct habit habit)
{
    bool hinted = false;
    while (recordings--) {
        for (uint64_t replay = 1; replay <= habit.replays; replay++, totals.launches++)
            hint_note_launch(totals.recordings, replay, 1);
        for (uint64_t update = 0; update < habit.updates; update++)
            hint_note_update();
        totals.recordings++;
        hinted |= hint_after_recording(habit.repeats);
    }
    return hinted;
}

static bool hints(uint64_t recordings, struct habit habit)
{
    start();
    return go_on(recordings, habit);
}

TEST(a_recording_weighs_more_the_less_it_looks_like_start_up)
{
    const struct habit layers = {true, 1, 0}, buckets = {false, 1, 0}, loop = {true, 12, 0};
    EITHER_SIDE(HINT_WEIGHT + HINT_WEIGHT_OF_REPEAT, hints(2400, layers), hints(2399, layers));
    EITHER_SIDE(HINT_WEIGHT_OF_NEW_GRAPH, hints(240, buckets), hints(239, buckets));
    EITHER_SIDE(HINT_WEIGHT_OF_REPEAT_AT_WORK, hints(24, loop), hints(23, loop));
    EITHER_SIDE(HINT_REPLAYS_OF_WORK, hints(24, loop), hints(24, (struct habit){true, 11, 0}));
}

TEST(updates_excuse_a_recording)
{
    EITHER_SIDE(HINT_UPDATES_THAT_EXCUSE, hints(24, (struct habit){true, 12, 9}),
                hints(24, (struct habit){true, 12, 10}));
}

/* The first half has 11 intervals of 12 launches, and the second has 12 intervals. */
static bool hints_when_replays_rise_to(uint64_t replays)
{
    return hints(12, (struct habit){true, 12, 0}) || go_on(12, (struct habit){true, replays, 0});
}

TEST(recording_that_slows_down_gets_no_hint)
{
    EITHER_SIDE(HINT_SLOWING, hints_when_replays_rise_to(33), hints_when_replays_rise_to(34));
}

static bool capture(uint64_t growth, uint64_t launches, bool at_work, uint64_t device_size)
{
    totals.launches += launches;
    hint.signs_of_work += at_work;
    pool_hint_note_bytes(growth);
    return pool_hint_after_capture(device_size);
}

/* Each round's growth comes almost all with its first capture. */
static bool hints_after_rounds(struct round first, struct round second)
{
    bool hinted = false;
    start();
    for (uint64_t i = 0; i < first.captures + second.captures; i++) {
        struct round round = i < first.captures ? first : second;
        hinted = capture(i && i != first.captures ? 1 : round.growth - (round.captures - 1), round.launches, true, 0);
    }
    return hinted;
}

TEST(pools_get_a_hint_after_two_rounds_of_steady_growth)
{
    const struct round half = {12, 128 * MIB, 10}, large = {12, 400 * MIB, 10};
    EITHER_SIDE(POOL_HINT_CAPTURES_PER_ROUND, hints_after_rounds(large, large),
                hints_after_rounds(large, (struct round){11, 400 * MIB, 10}));
    EITHER_SIDE(POOL_HINT_GROWTH, hints_after_rounds(half, half),
                hints_after_rounds(half, (struct round){12, 128 * MIB - 1, 10}));
    EITHER_SIDE(POOL_HINT_SLOWING, hints_after_rounds(large, (struct round){12, 200 * MIB, 10}),
                hints_after_rounds(large, (struct round){12, 200 * MIB - 1, 10}));
    EITHER_SIDE(POOL_HINT_SLOWING, hints_after_rounds(large, (struct round){12, 400 * MIB, 20}),
                hints_after_rounds(large, (struct round){12, 400 * MIB, 21}));
}

/* Two rounds are complete only if the first capture counts. */
static bool hints_with_no_sign_of_work(uint64_t first_size, uint64_t device_size)
{
    start();
    pools.bytes = pools.peak = first_size - 1;
    bool hinted = capture(1, 1, false, device_size);
    for (int i = 0; i < 23; i++)
        hinted = capture(16 * MIB, 1, false, device_size);
    return hinted;
}

TEST(large_pools_need_no_sign_of_work)
{
    EITHER_SIDE(POOL_HINT_LARGE_BYTES, hints_with_no_sign_of_work(1024 * MIB + 1, 0),
                hints_with_no_sign_of_work(1024 * MIB, 0));
    EITHER_SIDE(POOL_HINT_LARGE_PERCENT, hints_with_no_sign_of_work(500 * MIB + 1, 2000 * MIB),
                hints_with_no_sign_of_work(500 * MIB, 2000 * MIB));
}
