/* Programs that re-record their graphs, their fixed twins, and healthy ones that look like them. No PyTorch. */
#include "fixture.h"

enum { STEPS = 60, BUCKETS = 4, LAYERS = 48, SLICE = 512 };

static void launch_sized(CUdeviceptr target, unsigned blocks, int value)
{
    struct store_arguments arguments = {.target = target, .value = value};
    REQUIRE(cuLaunchKernel(fixture.store, blocks, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL));
}

static CUgraphExec finish(void)
{
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    REQUIRE(cuGraphDestroy(graph));
    return executable;
}

static CUgraphExec record(CUdeviceptr target, unsigned blocks, int value)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); /* @capture */
    launch_sized(target, blocks, value);
    return finish();
}

static void replay(CUgraphExec executable, int times)
{
    while (times--)
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void use_up(CUgraphExec executable, int times)
{
    replay(executable, times);
    REQUIRE(cuGraphExecDestroy(executable));
}

static void identical(void)
{
    for (int step = 0; step < STEPS; step++)
        use_up(record(fixture.buffer, 1, 0), 1);
}

static void hoarded(void)
{
    for (int step = 0; step < 400; step++) {
        begin_capture();
        for (int kernel = 0; kernel < 30; kernel++)
            launch_sized(fixture.buffer, 1, 0);
        replay(finish(), 1);
    }
}

static void captured_once(void)
{
    use_up(record(fixture.buffer, 1, 0), STEPS);
}

static void moved(void)
{
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr input;
        REQUIRE(cuMemAlloc(&input, 4096)); /* @input */
        use_up(record(input, 1, 0), 1);
    }
}

static void moved_fixed(void)
{
    CUgraphExec executable = record(fixture.buffer, 1, 0);
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr input;
        REQUIRE(cuMemAlloc(&input, 4096));
        REQUIRE(cuMemcpyAsync(fixture.buffer, input, 4096, fixture.stream));
        replay(executable, 1);
    }
}

static void shape(void)
{
    for (unsigned step = 1; step <= STEPS; step++)
        use_up(record(fixture.buffer, step, 0), 1);
}

static void shape_fixed(void)
{
    CUgraphExec buckets[BUCKETS] = {0};
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned bucket = step * 7 % BUCKETS;
        buckets[bucket] = buckets[bucket] ? buckets[bucket] : record(fixture.buffer, 16 * (bucket + 1), 0);
        replay(buckets[bucket], 1);
    }
}

static void number(void)
{
    for (int step = 0; step < STEPS; step++)
        use_up(record(fixture.buffer, 1, step), 1);
}

static void number_fixed(void)
{
    begin_capture();
    REQUIRE(cuMemcpyAsync(fixture.buffer, fixture.buffer + SLICE, sizeof(int), fixture.stream));
    CUgraphExec executable = finish();
    for (int step = 0; step < STEPS; step++) {
        launch_sized(fixture.buffer + SLICE, 1, step);
        replay(executable, 1);
    }
}

static void structure(void)
{
    for (int step = 1; step <= STEPS; step++) {
        begin_capture();
        for (int kernel = 0; kernel < step; kernel++)
            launch_sized(fixture.buffer, 1, 0);
        use_up(finish(), 1);
    }
}

static void structure_fixed(void)
{
    CUgraphExec common = record(fixture.buffer, 1, 0);
    for (int step = 1; step <= STEPS; step++) {
        replay(common, 1);
        for (int kernel = 1; kernel < step; kernel++)
            launch_sized(fixture.buffer, 1, 0); /* @eager */
    }
}

static void instantiated_again(void)
{
    CUgraph graph = capture_store(fixture.buffer);
    for (int step = 0; step < STEPS; step++) {
        CUgraphExec executable;
        REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0)); /* @instantiate */
        use_up(executable, 1);
    }
}

static void two_loops(void)
{
    for (int step = 1; step <= STEPS; step++) {
        use_up(record(fixture.buffer, 1, 0), 1);
        begin_capture();
        launch_sized(fixture.buffer, step, 0);
        use_up(finish(), 1);
    }
}

static void in_bursts(int bursts, int replays)
{
    for (int burst = 0; burst < bursts; burst++)
        use_up(record(fixture.buffer, 1, 0), replays);
}

static void each_epoch(void)
{
    in_bursts(6, 100);
}

static void rarely(void)
{
    in_bursts(6, 40);
}

static void twice_more(void)
{
    in_bursts(3, 40);
}

static void once_more(void)
{
    in_bursts(2, 40);
}

static void stops_late(void)
{
    for (int step = 1; step <= 30; step++)
        use_up(record(fixture.buffer, 1, 0), step < 30 ? 1 : 200);
}

static void too_short(void)
{
    for (int step = 0; step < 4; step++)
        use_up(record(fixture.buffer, 1, 0), 1);
}

static void updated_for_ever(void)
{
    CUgraphExec executable = record(fixture.buffer, 1, 0);
    for (int step = 0; step < STEPS; step++) {
        CUgraphExecUpdateResultInfo outcome;
        CUgraph graph = capture_store(fixture.buffer + (size_t)step * SLICE);
        REQUIRE(cuGraphExecUpdate(executable, graph, &outcome));
        REQUIRE(cuGraphDestroy(graph));
        replay(executable, 1);
    }
}

static void auto_tuned(void)
{
    for (unsigned candidate = 1; candidate <= 50; candidate++)
        use_up(record(fixture.buffer, candidate, 0), 5);
    captured_once();
}

static void layers(int steps)
{
    CUdeviceptr weights[LAYERS];
    CUgraphExec graphs[LAYERS] = {0};
    for (int layer = 0; layer < LAYERS; layer++)
        REQUIRE(cuMemAlloc(&weights[layer], 4096));
    for (int step = 0; step < steps; step++) {
        for (int layer = 0; layer < LAYERS; layer++) {
            graphs[layer] = graphs[layer] ? graphs[layer] : record(weights[layer], 1, 0);
            replay(graphs[layer], 1);
        }
    }
}

static void layer_by_layer(void)
{
    layers(8);
}

static void first_step_only(void)
{
    layers(1);
}

/* Requests follow a long-tailed law, so rare sizes are still being met for the first time at the end. */
static void long_tail(void)
{
    enum { SIZES = 64 };
    CUgraphExec buckets[SIZES] = {0};
    unsigned seed = 3;
    for (int request = 0; request < 2000; request++) {
        unsigned size = SIZES / (1 + rand_r(&seed) % (SIZES * SIZES) / (float)SIZES) - 1;
        size = size < SIZES ? size : SIZES - 1;
        buckets[size] = buckets[size] ? buckets[size] : record(fixture.buffer, size + 1, 0);
        replay(buckets[size], 1);
    }
}

static void thousands_at_start_up(void)
{
    enum { GRAPHS = 5000 };
    static CUgraphExec graphs[GRAPHS];
    for (unsigned i = 0; i < GRAPHS; i++)
        graphs[i] = record(fixture.buffer + (size_t)(i % 100) * SLICE, 1 + i / 100, 0);
    for (int request = 0; request < STEPS; request++)
        for (int layer = 0; layer < 100; layer++)
            replay(graphs[layer], 1);
}

static void never_launched(void)
{
    for (int step = 0; step < STEPS; step++)
        record(fixture.buffer, 1, 0);
}

/* Enough to fill several epochs. */
static void long_run(void)
{
    use_up(record(fixture.buffer, 1, 0), 3000000);
}

static void die(void)
{
    exit(4);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(identical),       SCENARIO(captured_once),
        SCENARIO(moved),           SCENARIO(moved_fixed),
        SCENARIO(shape),           SCENARIO(shape_fixed),
        SCENARIO(number),          SCENARIO(number_fixed),
        SCENARIO(structure),       SCENARIO(structure_fixed),
        SCENARIO(two_loops),       SCENARIO(instantiated_again),
        SCENARIO(rarely),          SCENARIO(twice_more),
        SCENARIO(once_more),       SCENARIO(stops_late),
        SCENARIO(too_short),       SCENARIO(updated_for_ever),
        SCENARIO(auto_tuned),      SCENARIO(layer_by_layer),
        SCENARIO(first_step_only), SCENARIO(long_tail),
        SCENARIO(never_launched),  SCENARIO(thousands_at_start_up),
        SCENARIO(long_run),        SCENARIO(die),
        SCENARIO(hoarded),         SCENARIO(each_epoch),
    };
    (void)count;
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
