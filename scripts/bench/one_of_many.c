/* usage: one_of_many EVENTS ODD_RANK
 * One rank of a large job, for bench_ranks.py. It runs alone, and one rank's call differs near the end. */
#include "c10.h"
#include "fixture.h"

#include <nccl.h>

enum { LAYERS = 8, TENSORS_PER_LAYER = 5, CAPTURED_CALLS = 20 };
enum { EVENTS_PER_STEP = LAYERS * (2 * TENSORS_PER_LAYER + 1) + 1 };

static int number(const char *text)
{
    REQUIRE(!text);
    return (int)strtol(text, NULL, 10);
}

int main(int count, char **arguments)
{
    REQUIRE(count != 3);
    int rank = number(getenv("RANK")), steps = number(arguments[1]) / EVENTS_PER_STEP + 1;
    ncclComm_t world;
    set_up();
    void *buffer = (void *)fixture.buffer;
    REQUIRE(ncclCommInitRank(&world, number(getenv("WORLD_SIZE")), (ncclUniqueId){"one job"}, rank));
    begin_capture();
    for (int call = 0; call < CAPTURED_CALLS; call++)
        REQUIRE(ncclAllGather(buffer, buffer, 16 + call, ncclBfloat16, world, fixture.stream));
    CUgraphExec executable = instantiate(end_capture());
    for (int step = 0; step < steps; step++) {
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
        for (int layer = 0; layer < LAYERS; layer++) {
            for (int i = 0; i < 2 * TENSORS_PER_LAYER; i++)
                report_block(fixture.buffer + 4096 * (size_t)(i % TENSORS_PER_LAYER),
                             i < TENSORS_PER_LAYER ? 4096 : -4096);
            int is_odd = step == steps - 5 && rank == number(arguments[2]);
            REQUIRE(ncclAllReduce(buffer, buffer, 100 + layer + is_odd, ncclFloat32, ncclSum, world, fixture.stream));
        }
    }
    return 0;
}
