/* Jobs whose traces the benchmarks of the analyzer read. */
#include "c10.h"
#include "fixture.h"

#include <stdbool.h>

enum { STEPS = 5000, LIVE_BLOCKS = 500, BATCH = 2 * LIVE_BLOCKS };

static CUgraphExec executable;

/* Like a training step: blocks of eight sizes are allocated, and then freed in another order. */
static void report_tensors(void)
{
    for (int i = 0; i < BATCH; i++) {
        int freeing = i / LIVE_BLOCKS % 2, block = i * (freeing ? 7 : 1) % LIVE_BLOCKS;
        int64_t size = 512 * (1 + block % 8);
        report_block(fixture.buffer + 4096 * block, freeing ? -size : size);
    }
}

/* A healthy job, for the analyzer to read. */
void training_steps(void)
{
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    for (int step = 0; step < STEPS; step++) {
        report_tensors();
        launch_store(fixture.stream, fixture.buffer);
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    }
}

/* Half of the blocks last the whole run. The others come and go in each step, and trade addresses between steps. */
static void allocation_history(int events)
{
    enum { BLOCKS = 4000, LASTING = BLOCKS / 2, PASSING = BLOCKS - LASTING, SPACING = 1024, COPRIME = 7 };
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    for (int block = 0; block < LASTING; block++)
        report_block(fixture.buffer + SPACING * block, SPACING);
    int reported = LASTING;
    for (int step = 0; reported < events; step++, reported += 2 * PASSING) {
        for (int i = 0; i < 2 * PASSING; i++) {
            int freeing = i / PASSING, block = i * (freeing ? COPRIME : 1) % PASSING;
            int64_t size = 512 * (1 + block % 2);
            report_block(fixture.buffer + SPACING * (LASTING + (block + step) % PASSING), freeing ? -size : size);
        }
        launch_store(fixture.stream, fixture.buffer);
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    }
    tell("events", reported);
}

void long_history(void)
{
    allocation_history(10000000);
}

void short_history(void)
{
    allocation_history(1000000);
}

/* Like a server with a graph for each shape. Before each replay one block is freed and allocated again from the same
 * place: in turn the input of that graph, as FSDP2 does with its parameters, and a block that no graph holds. */
void many_graphs(void)
{
    enum { GRAPHS = 5000, REPLAYS = 1000000, BLOCK = 512 };
    static CUgraphExec executables[GRAPHS];
    set_up();
    uint64_t scratch = fixture.buffer + BLOCK * GRAPHS, frees = 0;
    /* The steps before 0 make the blocks and the graphs, so that every allocation has one stack. */
    for (int step = -GRAPHS - 1; step < REPLAYS; step++) {
        int graph = (step + 2 * GRAPHS) % GRAPHS;
        bool starting = step < 0, of_graph = starting ? step >= -GRAPHS : (step + step / GRAPHS) % 2;
        uint64_t block = of_graph ? fixture.buffer + BLOCK * graph : scratch;
        if (!starting) {
            report_block(block, -BLOCK);
            frees++;
        }
        report_block(block, BLOCK);
        if (!starting)
            REQUIRE(cuGraphLaunch(executables[graph], fixture.stream));
        else if (of_graph)
            executables[graph] = instantiate(capture_store(block));
    }
    tell("graphs", GRAPHS);
    tell("replays", REPLAYS);
    tell("frees", frees);
}
