/* usage: ranks SCENARIO [fixed]
 * One rank of a job, for the rules on NCCL. */
#include "one_rank.h"

#include <dlfcn.h>
#include <signal.h>

enum { STEPS = 40, ODD_STEP = 27, COUNT = 1024, PIECE = 2 * MIB };

static void join(void)
{
    REQUIRE(ncclCommInitRank(&world, size, id, rank)); /* @join */
}

/* As PyTorch's watchdog does, it gives up on a peer that has gone. */
static void wait_watchfully(void)
{
    for (ncclResult_t state; cuStreamQuery(fixture.stream); usleep(1000)) {
        REQUIRE(ncclCommGetAsyncError(world, &state));
        if (state)
            _exit(1);
    }
}

static void finish(void)
{
    REQUIRE(cuStreamSynchronize(fixture.stream)); /* @wait */
}

static void reduce(ncclComm_t communicator)
{
    REQUIRE(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, communicator, fixture.stream)); /* @reduce */
}

static void gather(size_t count)
{
    REQUIRE(ncclAllGather(input, output, count, ncclFloat32, world, fixture.stream)); /* @gather */
}

static CUgraph capture_step(size_t count)
{
    begin_capture();
    gather(count);
    reduce(world);
    return end_capture();
}

static CUgraphExec record_step(size_t count)
{
    CUgraph graph = capture_step(count);
    CUgraphExec executable = instantiate(graph);
    REQUIRE(cuGraphDestroy(graph));
    return executable;
}

static void replay(CUgraphExec executable)
{
    REQUIRE(cuGraphLaunch(executable, fixture.stream)); /* @replay */
}

static void leave(void)
{
    finish();
    REQUIRE(ncclCommDestroy(world)); /* @destroy */
}

/* Each step is a replay and a broadcast. `odd` comes between them, and returns whether to leave the broadcast out. */
static void train(int steps, bool (*odd)(int step))
{
    join();
    CUgraphExec executable = record_step(COUNT);
    for (int step = 1; step <= steps; step++) {
        replay(executable);
        if (!odd || !odd(step))
            REQUIRE(ncclBroadcast(input, output, 8, ncclInt32, 0, world, fixture.stream)); /* @broadcast */
        finish();
    }
    REQUIRE(cuGraphExecDestroy(executable));
    leave();
}

static bool is_odd(int step)
{
    return step == ODD_STEP && rank == size - 1 && !fixed;
}

#define ODD_ONE(name, ...) \
    static bool name##_at(int step) \
    { \
        if (is_odd(step)) \
            __VA_ARGS__; \
        return is_odd(step); \
    } \
    static void name(void) \
    { \
        train(STEPS, name##_at); \
    }

ODD_ONE(odd_size, ncclBroadcast(input, output, 6, ncclInt32, 0, world, fixture.stream))  /* @size */
ODD_ONE(odd_type, ncclBcast(output, 8, ncclFloat32, 0, world, fixture.stream))           /* @type */
ODD_ONE(odd_width, ncclBroadcast(input, output, 32, ncclInt8, 0, world, fixture.stream)) /* @width */
ODD_ONE(odd_root, ncclBroadcast(input, output, 8, ncclInt32, 1, world, fixture.stream))  /* @root */
ODD_ONE(odd_kind, (void)0)
ODD_ONE(sleeper, pause())
ODD_ONE(quitter, exit(0))
ODD_ONE(killed, raise(SIGKILL))

static void odd_operation(void)
{
    join();
    ncclRedOp_t operation = rank || fixed ? ncclSum : ncclMax;
    REQUIRE(ncclAllReduce(input, output, 1, ncclInt32, operation, world, fixture.stream)); /* @op */
    leave();
}

/* The last rank replays the graph of another bucket; or, fixed, makes the graph's calls one by one. */
static void odd_replay(void)
{
    join();
    CUgraphExec usual = record_step(COUNT), smaller = record_step(COUNT / 2);
    for (int step = 1; step <= STEPS; step++) {
        if (fixed && step == ODD_STEP && rank == size - 1) {
            gather(COUNT);
            reduce(world);
        } else {
            replay(is_odd(step) ? smaller : usual);
        }
    }
    finish();
    REQUIRE(cuGraphExecDestroy(usual) || cuGraphExecDestroy(smaller));
    leave();
}

/* Two captures as the children of one graph. */
static CUgraphExec record_in_children(int count)
{
    CUgraph parent;
    CUgraphNode nodes[2];
    REQUIRE(cuGraphCreate(&parent, 0));
    for (int i = 0; i < 2; i++) {
        begin_capture();
        i ? reduce(world) : gather(count);
        CUgraph child = end_capture();
        REQUIRE(cuGraphAddChildGraphNode(&nodes[i], parent, nodes, i, child) || cuGraphDestroy(child));
    }
    CUgraphExec executable = instantiate(parent);
    REQUIRE(cuGraphDestroy(parent));
    return executable;
}

static void odd_child(void)
{
    join();
    CUgraphExec usual = record_in_children(COUNT), smaller = record_in_children(COUNT / 2);
    for (int step = 1; step <= STEPS; step++)
        replay(is_odd(step) ? smaller : usual);
    finish();
    REQUIRE(cuGraphExecDestroy(usual) || cuGraphExecDestroy(smaller));
    leave();
}

static void frees_buffer_of_child(void)
{
    CUdeviceptr buffer;
    join();
    REQUIRE(cuMemAlloc(&buffer, MIB));
    input = (char *)buffer;
    CUgraphExec executable = record_in_children(COUNT);
    for (int step = 1; step <= STEPS; step++) {
        if (step == (fixed ? STEPS + 1 : STEPS))
            REQUIRE(cuMemFree(buffer)); /* @freed */
        replay(executable);
    }
    REQUIRE(cuGraphExecDestroy(executable));
    leave();
}

/* The ranks' traces pass their size cap at different steps, since each does its own amount of other work. */
static void odd_late(void)
{
    enum { LONG_RUN = 300000 };
    join();
    CUgraphExec executable = record_step(COUNT);
    for (int step = 1; step <= LONG_RUN; step++) {
        replay(executable);
        gather(step == LONG_RUN && rank == size - 1 && !fixed ? 6 : 8);
        if (rank)
            REQUIRE(ncclGroupStart() || ncclGroupEnd());
    }
    finish();
    REQUIRE(cuGraphExecDestroy(executable));
    leave();
}

static void crasher(void)
{
    join();
    for (int step = 1; step <= STEPS; step++) {
        if (is_odd(step))
            _exit(3);
        reduce(world);
        wait_watchfully();
    }
    leave();
}

static void endless(void)
{
    join();
    for (int step = 1;; step++) {
        reduce(world);
        usleep(1000 + 300 * rank);
        if (step == STEPS)
            tell("running", 1);
    }
}

static void never_joins(void)
{
    if (rank == size - 1 && !fixed)
        pause();
    train(STEPS, NULL);
}

/* ---- Sends and receives */

static void send_to(int peer, size_t count)
{
    REQUIRE(ncclSend(input, count, ncclFloat32, peer, world, fixture.stream)); /* @send */
}

static void receive_from(int peer)
{
    REQUIRE(ncclRecv(output, MIB / 4, ncclFloat32, peer, world, fixture.stream)); /* @receive */
}

static void stages(int extra_sends, int short_step)
{
    CUdeviceptr activations;
    join();
    REQUIRE(cuMemAlloc(&activations, (rank == 1 ? 512 : 16) * (size_t)MIB));
    for (int step = 1; step <= STEPS + extra_sends; step++) {
        if (rank && step <= STEPS)
            receive_from(rank - 1);
        if (rank < size - 1 && (step <= STEPS || !rank))
            send_to(rank + 1, step == short_step ? MIB / 8 : MIB / 4);
    }
    leave();
}

static void extra_send(void)
{
    stages(!fixed, 0);
}

static void short_send(void)
{
    stages(0, fixed || rank ? 0 : ODD_STEP);
}

static void both_send_first(void)
{
    join();
    REQUIRE(fixed && ncclGroupStart());
    send_to(!rank, MIB / 4);
    if (!fixed)
        finish();
    receive_from(!rank);
    REQUIRE(fixed && ncclGroupEnd());
    leave();
}

/* ---- Several communicators */

static void use_two(bool waits_between)
{
    ncclComm_t both[2];
    join();
    for (int i = 0; i < 2; i++) {
        REQUIRE(ncclCommSplit(world, 0, rank, &both[i], NULL));
        reduce(both[i]);
    }
    finish();
    for (int i = 0; i < 2; i++) {
        reduce(both[rank && !fixed ? !i : i]);
        if (waits_between)
            finish();
    }
    finish();
    REQUIRE(ncclCommDestroy(both[0]) || ncclCommDestroy(both[1]));
    leave();
}

static void crossed(void)
{
    use_two(true);
}

static void crossed_on_device(void)
{
    use_two(false);
}

/* Halves are split off in a group, with their ranks reversed; then the last rank is shrunk away. */
static void families(void)
{
    ncclComm_t half = NULL, none, rest = NULL;
    ncclWindow_t window;
    void *registration, *symmetric;
    REQUIRE(ncclGroupStart() || ncclCommInitRankScalable(&world, size, rank, 1, &id, NULL) || ncclGroupEnd());
    REQUIRE(ncclCommSplit(world, rank ? NCCL_SPLIT_NOCOLOR : 5, 0, &none, NULL));
    REQUIRE(ncclGroupStart() || ncclCommSplit(world, rank % 2, -rank, &half, NULL) || ncclGroupEnd());
    REQUIRE(ncclMemAlloc(&symmetric, PIECE) || ncclCommWindowRegister(world, symmetric, PIECE, &window, 0));
    REQUIRE(ncclCommRegister(half, input, MIB, &registration));
    for (int call = 0; call <= rank % 2; call++)
        reduce(half);
    finish();
    REQUIRE(ncclCommDeregister(half, registration) || ncclCommWindowDeregister(world, window));
    if (rank < size - 1) {
        REQUIRE(ncclCommShrink(world, (int[]){size - 1}, 1, &rest, NULL, NCCL_SHRINK_DEFAULT));
        reduce(rest);
    }
    finish();
    REQUIRE(ncclCommDestroy(none) || ncclCommDestroy(half) || ncclCommDestroy(rest));
    leave();
}

static void join_without_blocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclResult_t state = ncclCommInitRankConfig(&world, size, id, rank, &config);
    settle(state, world);
}

static void polled(void)
{
    static ncclComm_t child;
    join_without_blocking();
    settle(ncclCommSplit(world, 0, -rank, &child, NULL), world);
    while (!__atomic_load_n(&child, __ATOMIC_ACQUIRE))
        usleep(1000);
    settle(ncclInProgress, child);
    settle(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, child, fixture.stream), child);
    finish();
    settle(ncclCommFinalize(child), child);
    settle(ncclCommFinalize(world), world);
    REQUIRE(ncclCommDestroy(child) || ncclCommDestroy(world));
}

static void by_dlsym(void)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    __typeof__(ncclCommInitRank) *init = dlsym(library, "ncclCommInitRank");
    __typeof__(ncclAllReduce) *all_reduce = dlsym(library, "ncclAllReduce");
    REQUIRE(init(&world, size, id, rank) || all_reduce(input, output, 5, ncclInt8, ncclSum, world, fixture.stream));
    leave();
}

/* ---- Graphs that outlive their communicator */

static void keep_graph(bool keeps_executable, ncclResult_t (*close)(ncclComm_t))
{
    settle(ncclAllReduce(input, output, COUNT, ncclFloat32, ncclSum, world, fixture.stream), world);
    begin_capture();
    settle(ncclAllGather(input, output, COUNT, ncclFloat32, world, fixture.stream), world); /* @captured */
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    for (int step = 0; step < STEPS; step++)
        replay(executable);
    finish();
    REQUIRE((fixed || keeps_executable) && cuGraphDestroy(graph));
    REQUIRE((fixed || !keeps_executable) && cuGraphExecDestroy(executable));
    settle(close(world), world); /* @close */
}

static void keeps_executable(void)
{
    join();
    keep_graph(true, ncclCommDestroy);
}

static void keeps_graph_and_aborts(void)
{
    join();
    keep_graph(false, ncclCommAbort);
}

static void keeps_executable_and_polls(void)
{
    join_without_blocking();
    keep_graph(true, ncclCommFinalize);
}

/* ---- A buffer in pieces */

static void gather_into_pieces(bool faults)
{
    CUmemAllocationProp properties = on_device(0);
    CUmemGenericAllocationHandle piece;
    CUdeviceptr whole;
    size_t bytes = 2 * (size_t)PIECE, each = fixed ? bytes : PIECE;
    join();
    REQUIRE(cuMemAddressReserve(&whole, bytes, 0, 0, 0));
    for (size_t at = 0; at < bytes; at += each)
        REQUIRE(cuMemCreate(&piece, each, &properties, 0) || cuMemMap(whole + at, each, 0, piece, 0)); /* @pieces */
    REQUIRE(
        cuMemSetAccess(whole, bytes, &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    output = (char *)whole;
    CUgraphExec executable = record_step(bytes / size / sizeof(float));
    for (int step = 0; step < STEPS; step++)
        replay(executable);
    if (faults) {
        launch_store(fixture.stream, 8);
        _exit(cuStreamSynchronize(fixture.stream) != 0);
    }
    finish();
    REQUIRE(cuGraphExecDestroy(executable));
    leave();
}

static void pieces(void)
{
    gather_into_pieces(false);
}

static void pieces_then_fault(void)
{
    gather_into_pieces(true);
}

/* ---- One rank unlike the rest */

static bool hoard_at(int step)
{
    CUdeviceptr hoard;
    REQUIRE(step == 1 && cuMemAlloc(&hoard, (rank == 1 && !fixed ? 900 : 300) * (size_t)MIB));
    return false;
}

static bool record_at(int step)
{
    for (int bucket = 0; step == 1 && bucket < (rank == 1 && !fixed ? 20 : 2); bucket++)
        instantiate(capture_store(fixture.buffer + 3 * (size_t)MIB + 4 * (size_t)bucket));
    return false;
}

static bool dawdle_at(int step)
{
    (void)step;
    usleep(rank == 1 && !fixed ? 40000 : 0);
    return false;
}

static void hoarder(void)
{
    train(STEPS, hoard_at);
}

static void recorder(void)
{
    train(STEPS, record_at);
}

static void straggler(void)
{
    train(2 * STEPS, dawdle_at);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(odd_size),
        SCENARIO(odd_type),
        SCENARIO(odd_width),
        SCENARIO(odd_root),
        SCENARIO(odd_kind),
        SCENARIO(odd_operation),
        SCENARIO(odd_replay),
        SCENARIO(odd_child),
        SCENARIO(frees_buffer_of_child),
        SCENARIO(odd_late),
        SCENARIO(sleeper),
        SCENARIO(quitter),
        SCENARIO(killed),
        SCENARIO(crasher),
        SCENARIO(endless),
        SCENARIO(never_joins),
        SCENARIO(extra_send),
        SCENARIO(short_send),
        SCENARIO(both_send_first),
        SCENARIO(crossed),
        SCENARIO(crossed_on_device),
        SCENARIO(families),
        SCENARIO(polled),
        SCENARIO(by_dlsym),
        SCENARIO(keeps_executable),
        SCENARIO(keeps_graph_and_aborts),
        SCENARIO(keeps_executable_and_polls),
        SCENARIO(pieces),
        SCENARIO(pieces_then_fault),
        SCENARIO(hoarder),
        SCENARIO(recorder),
        SCENARIO(straggler),
    };
    return run_one_rank(count, arguments, scenarios, COUNT_OF(scenarios));
}
