/* Programs that leak or run out of memory through driver calls alone, and their fixed twins. */
#include "fixture.h"

#include <stdbool.h>

enum { STEPS = 50 };

static void work_on(CUdeviceptr buffer)
{
    launch_store(fixture.stream, buffer);
}

static void plain_steps(bool tidy)
{
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr scratch, result;
        REQUIRE(cuMemAlloc(&scratch, 8 * MIB));
        REQUIRE(cuMemAlloc(&result, 2 * MIB)); /* @result */
        work_on(result);
        REQUIRE(cuMemFree(scratch));
        if (tidy)
            REQUIRE(cuMemFree(result));
    }
}

static void plain(void)
{
    plain_steps(false);
}

static void plain_fixed(void)
{
    plain_steps(true);
}

static void stream_ordered(void)
{
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr buffer;
        REQUIRE(cuMemAllocAsync(&buffer, MIB, fixture.stream)); /* @ordered */
        work_on(buffer);
    }
}

static void start_up_only(void)
{
    CUdeviceptr weights;
    for (int layer = 0; layer < STEPS; layer++)
        REQUIRE(cuMemAlloc(&weights, 2 * MIB));
    work_on(weights);
}

static void until_full(void)
{
    CUdeviceptr buffer;
    while (!cuMemAlloc(&buffer, (size_t)1024 * MIB)) /* @hoard */
        work_on(buffer);
    exit(1);
}

static void asks_too_much(void)
{
    CUdeviceptr buffer;
    if (cuMemAlloc(&buffer, (size_t)1 << 40)) /* @greedy */
        REQUIRE(cuMemAlloc(&buffer, MIB));
    work_on(buffer);
}

static void endless_executables(void)
{
    CUgraph graph = capture_store(fixture.buffer);
    CUgraphExec executable;
    while (!cuGraphInstantiateWithFlags(&executable, graph, 0)) {
    }
    exit(1);
}

/* Each step has a stream, a pinned buffer and an executable of its own, and gives back all but `kept`. */
static void steps_keeping(char kept)
{
    CUgraph graph = capture_store(fixture.buffer);
    for (int step = 0; step < (kept == 'e' ? 200 : 4) * STEPS; step++) {
        CUstream stream;
        CUgraphExec executable;
        void *staging;
        REQUIRE(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));    /* @stream */
        REQUIRE(cuMemAllocHost(&staging, MIB));                      /* @staging */
        REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0)); /* @executable */
        REQUIRE(cuGraphLaunch(executable, stream));
        REQUIRE(cuStreamSynchronize(stream));
        REQUIRE(kept == 'e' ? 0 : cuGraphExecDestroy(executable));
        REQUIRE(kept == 'p' ? 0 : cuMemFreeHost(staging));
        REQUIRE(kept == 's' ? 0 : cuStreamDestroy(stream));
    }
}

static void keeps_streams(void)
{
    steps_keeping('s');
}

static void keeps_pinned(void)
{
    steps_keeping('p');
}

static void keeps_executables(void)
{
    steps_keeping('e');
}

static void keeps_nothing(void)
{
    steps_keeping(0);
}

static void needs_a_gigabyte(void)
{
    CUdeviceptr buffer;
    REQUIRE(cuMemAlloc(&buffer, (size_t)1024 * MIB));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(plain),         SCENARIO(plain_fixed),   SCENARIO(stream_ordered),    SCENARIO(start_up_only),
        SCENARIO(until_full),    SCENARIO(asks_too_much), SCENARIO(needs_a_gigabyte),  SCENARIO(endless_executables),
        SCENARIO(keeps_streams), SCENARIO(keeps_pinned),  SCENARIO(keeps_executables), SCENARIO(keeps_nothing),
    };
    (void)count;
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
