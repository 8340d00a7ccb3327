/* usage: cluster SCENARIO [fixed]
 * One rank of a job, in the ways that clusters run them. */
#include "one_rank.h"

#include <dlfcn.h>
#include <signal.h>

enum { STEPS = 40, ODD_STEP = 18, COUNT = 64 };

static CUgraphExec executable;
static volatile sig_atomic_t is_interrupted;

static bool is_odd_rank(void)
{
    return rank == size - 1 && !fixed;
}

static void reduce_in(ncclComm_t communicator)
{
    REQUIRE(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, communicator, fixture.stream)); /* @reduce */
}

static void join(void)
{
    REQUIRE(ncclCommInitRank(&world, size, id, rank));
    executable = instantiate(capture_store(fixture.buffer));
}

static void forward(void)
{
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void barrier(size_t count)
{
    REQUIRE(ncclAllReduce(input, output, count, ncclInt8, ncclSum, world, fixture.stream)); /* @barrier */
}

static void leave(void)
{
    REQUIRE(cuStreamSynchronize(fixture.stream) || ncclCommDestroy(world));
}

static void train(int steps, void (*rest_of_step)(int step))
{
    for (int step = 1; step <= steps; step++) {
        forward();
        rest_of_step(step);
    }
}

static void plain_step(int step)
{
    (void)step;
    reduce_in(world);
}

/* ---- Ranks that fall out of step */

#define TRAINING(name, ...) \
    static void name##_step(int step) \
    { \
        __VA_ARGS__; \
    } \
    static void name(void) \
    { \
        join(); \
        train(STEPS, name##_step); \
        barrier(1 + (getenv("ODD_END") && is_odd_rank())); \
        leave(); \
    }

static void log_loss(void)
{
    REQUIRE(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, world, fixture.stream)); /* @log */
}

static void evaluate(int batches)
{
    for (int batch = 0; batch < batches; batch++) {
        CUdeviceptr scores;
        REQUIRE(cuMemAlloc(&scores, COUNT) || cuMemFree(scores));
    }
}

static void reduce_by_role(void)
{
    if (rank)
        reduce_in(world);
    else
        REQUIRE(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, world, fixture.stream));
}

TRAINING(skips_batch, if (step != ODD_STEP || !is_odd_rank()) reduce_in(world))
TRAINING(skips_often, if (step % 9 || step < ODD_STEP || !is_odd_rank()) reduce_in(world))
TRAINING(logs_alone, reduce_in(world); if (step == ODD_STEP && (fixed || is_odd_rank())) log_loss())
TRAINING(logs_among_roles, reduce_by_role(); if (step == ODD_STEP && (fixed || is_odd_rank())) log_loss())
TRAINING(skips_layer,
         for (int layer = 1; layer <= 2; layer++) if (layer == 2 || step != ODD_STEP || !is_odd_rank()) barrier(layer))
TRAINING(works_unevenly, evaluate(step < 4 ? 1 : step * (rank + 2) % 5); reduce_in(world))
TRAINING(leaves_out_a_line, evaluate(step != ODD_STEP || !is_odd_rank()); reduce_in(world))
TRAINING(evaluates_alone, reduce_in(world); evaluate(!rank && step % 10 == 0 ? 7 : step < 3))

static void stops_early(void)
{
    join();
    train(rank % 2 && !fixed ? ODD_STEP : STEPS, plain_step);
    barrier(1);
    leave();
}

/* ---- Who is which rank */

static ncclComm_t join_group(unsigned char group, int members, int place)
{
    ncclUniqueId own = id;
    ncclComm_t communicator;
    own.internal[0] = (char)(own.internal[0] + 1 + group);
    REQUIRE(ncclCommInitRank(&communicator, members, own, place));
    reduce_in(communicator);
    return communicator;
}

static void whole_job(void)
{
    join();
    train(STEPS, plain_step);
    leave();
}

static void pairs_first(void)
{
    join_group(rank / 2, 2, rank % 2);
    whole_job();
}

static void rows_and_columns(void)
{
    ncclComm_t row = join_group(rank / 2, 2, rank % 2), column = join_group(2 + rank % 2, 2, rank / 2);
    REQUIRE(cuStreamSynchronize(fixture.stream) || ncclCommDestroy(row) || ncclCommDestroy(column));
}

/* Rank 1 leaves. The others find out in their next call, and go on without it under new numbers. */
static void shrinks(void)
{
    ncclComm_t rest;
    join();
    train(ODD_STEP, plain_step);
    REQUIRE(cuStreamSynchronize(fixture.stream));
    if (rank == 1)
        return;
    REQUIRE(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    reduce_in(world);
    REQUIRE(ncclCommShrink(world, (int[]){1}, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    REQUIRE(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    world = rest;
    train(ODD_STEP, plain_step);
    barrier(1 + is_odd_rank());
    tell("done", 1);
    pause();
}

/* The ranks come to their two children in opposite orders. */
static void two_pending_splits(void)
{
    static ncclComm_t children[2];
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclResult_t state = ncclCommInitRankConfig(&world, size, id, rank, &config);
    settle(state, world);
    for (int i = 0; i < 2; i++) {
        REQUIRE(ncclCommSplit(world, 0, rank, &children[i], NULL));
        while (!__atomic_load_n(&children[i], __ATOMIC_ACQUIRE))
            usleep(1000);
    }
    for (int i = 0; i < 2; i++)
        settle(ncclInProgress, children[(i + rank) % 2]);
    for (int i = 0; i < 2; i++)
        REQUIRE(ncclAllReduce(input, output, COUNT + i, ncclFloat32, ncclSum, children[i], fixture.stream));
    REQUIRE(ncclCommDestroy(children[0]) || ncclCommDestroy(children[1]));
    leave();
}

/* Rank 0 fills its size cap with work of its own, before the group is made and after it is gone. */
static void short_lived_group(void)
{
    ncclComm_t group;
    join();
    for (int half = 0; half < 2; half++) {
        for (int i = 0; !rank && i < 600000; i++)
            REQUIRE(ncclGroupStart() || ncclGroupEnd());
        REQUIRE(!half && ncclCommSplit(world, 0, rank, &group, NULL));
        for (int call = 0; !half && call < STEPS; call++)
            reduce_in(group);
        REQUIRE(!half && (cuStreamSynchronize(fixture.stream) || ncclCommDestroy(group)));
    }
    train(STEPS, plain_step);
    leave();
}

/* ---- Ctrl-C */

static void note_interrupt(int number)
{
    is_interrupted = number;
}

/* As `finally:` does, it winds up from wherever it was. The last rank is slow, and so some calls behind. */
static void winds_up(void)
{
    signal(SIGINT, note_interrupt);
    join();
    for (int step = 1; !is_interrupted; step++) {
        forward();
        if (step <= STEPS || rank < size - 1 || fixed)
            reduce_in(world);
        if (step == STEPS + 5)
            tell("running", 1);
        while (step > STEPS + 5 && !fixed && !is_interrupted)
            usleep(1000);
        usleep(rank == size - 1 ? 3000 : 1000);
    }
    barrier(1);
    if (rank == size - 1)
        exit(0);
    leave();
}

/* ---- Newer calls */

#define NEWER(name, ...) ((ncclResult_t(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static void configured_step(int step)
{
    size_t count = COUNT + (step == ODD_STEP && is_odd_rank());
    if (rank < size - 1)
        return reduce_in(world);
    ncclResult_t (*reduce)(const void *, void *, size_t, int, int, ncclComm_t, CUstream, const void *) =
        dlsym(RTLD_DEFAULT, "ncclAllReduceConfig");
    REQUIRE(reduce(input, output, count, ncclFloat32, ncclSum, world, fixture.stream, NULL)); /* @configured */
}

static void configured(void)
{
    join();
    train(STEPS, configured_step);
    leave();
}

static void suspends(void)
{
    join();
    train(STEPS, plain_step);
    REQUIRE(NEWER(ncclCommSuspend, ncclComm_t, int)(world, 1));
    if (is_odd_rank())
        pause();
    REQUIRE(NEWER(ncclCommResume, ncclComm_t)(world)); /* @resume */
    leave();
}

static void launch_named(const char *name)
{
    char text[512];
    CUmodule module;
    CUfunction kernel;
    snprintf(text, sizeof text, ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry %s()\n{\n  ret;\n}\n",
             name);
    REQUIRE(cuModuleLoadData(&module, text));
    REQUIRE(cuModuleGetFunction(&kernel, module, name));
    REQUIRE(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, fixture.stream, NULL, NULL));
}

static void bypasses(void)
{
    join();
    train(STEPS, plain_step);
    REQUIRE(NEWER(ncclSignal, int, int, int, unsigned, ncclComm_t, CUstream)(0, 0, 0, 0, world, fixture.stream));
    launch_named("_ZN4vllm26cross_device_reduce_1stageIfLi2EEEvPNS_8RankDataE");
    begin_capture();
    launch_named("_ZN12_GLOBAL__N_126two_shot_all_reduce_kernelIfLi16ELi2EEEvPPT_");
    REQUIRE(cuGraphLaunch(instantiate(end_capture()), fixture.stream));
    leave();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(skips_batch),      SCENARIO(skips_often),        SCENARIO(logs_alone),
        SCENARIO(logs_among_roles), SCENARIO(works_unevenly),     SCENARIO(leaves_out_a_line),
        SCENARIO(stops_early),      SCENARIO(skips_layer),        SCENARIO(evaluates_alone),
        SCENARIO(whole_job),        SCENARIO(pairs_first),        SCENARIO(rows_and_columns),
        SCENARIO(shrinks),          SCENARIO(two_pending_splits), SCENARIO(short_lived_group),
        SCENARIO(winds_up),         SCENARIO(configured),         SCENARIO(suspends),
        SCENARIO(bypasses),
    };
    return run_one_rank(count, arguments, scenarios, COUNT_OF(scenarios));
}
