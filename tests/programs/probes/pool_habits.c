/* usage: pool_habits SCENARIO...
 * Allocates during captures, as PyTorch does for a graph's pool. No scenario takes more than about 1 GiB. */
#include "fixture.h"

enum { CAPTURES = 60, SEGMENT = 16 * MIB, REPLAYS = 20 };

static CUdeviceptr segment;

static CUgraphExec capture_with_segment(size_t size)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    REQUIRE(cuMemAlloc(&segment, size));
    launch_store(fixture.stream, segment);
    return instantiate(end_capture());
}

static void replay(CUgraphExec executable, int times)
{
    for (int i = 0; i < times; i++)
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void growing(void)
{
    for (int i = 0; i < CAPTURES; i++)
        replay(capture_with_segment(SEGMENT), REPLAYS);
}

static void start_up(void)
{
    for (int i = 0; i < 400; i++)
        replay(capture_with_segment(2 * MIB), 2);
}

static void given_back(void)
{
    for (int i = 0; i < CAPTURES; i++) {
        replay(capture_with_segment(SEGMENT), REPLAYS);
        REQUIRE(cuStreamSynchronize(fixture.stream));
        REQUIRE(cuMemFree(segment));
    }
}

static void tiny(void)
{
    for (int i = 0; i < CAPTURES; i++)
        replay(capture_with_segment(MIB), REPLAYS);
}

static void ever_smaller(void)
{
    for (int i = 0; i < CAPTURES; i++)
        replay(capture_with_segment(4 * SEGMENT >> i / 8), REPLAYS);
}

static void ever_rarer(void)
{
    for (int i = 0; i < CAPTURES; i++)
        replay(capture_with_segment(SEGMENT), REPLAYS << i / 8);
}

static void outside_captures(void)
{
    for (int i = 0; i < CAPTURES; i++) {
        REQUIRE(cuMemAlloc(&segment, SEGMENT));
        replay(instantiate(capture_store(segment)), REPLAYS);
    }
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(growing),      SCENARIO(start_up),   SCENARIO(given_back),       SCENARIO(tiny),
        SCENARIO(ever_smaller), SCENARIO(ever_rarer), SCENARIO(outside_captures),
    };
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
