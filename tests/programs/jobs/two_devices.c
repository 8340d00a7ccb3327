/* usage: two_devices SCENARIO...
 * A replay on the second device, in its default stream, writes to memory that is gone. */
#include "fixture.h"

static CUcontext first, second;

static void turn_to_second(void)
{
    CUmodule module;
    CUdeviceptr target;
    set_up();
    first = fixture.context;
    REQUIRE(cuDevicePrimaryCtxRetain(&second, 1) || cuCtxSetCurrent(second));
    REQUIRE(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuModuleLoadData(&module, kernels_ptx));
    REQUIRE(cuModuleGetFunction(&fixture.store, module, "store"));
    REQUIRE(cuMemAlloc(&target, 64 * (size_t)MIB));
    fixture.buffer = target;
}

static void break_graph(void)
{
    CUgraphExec executable = instantiate(capture_store(fixture.buffer));
    REQUIRE(cuMemFree(fixture.buffer));
    REQUIRE(cuGraphLaunch(executable, NULL));
}

static void run_graph(void)
{
    REQUIRE(cuGraphLaunch(instantiate(capture_store(fixture.buffer)), NULL));
}

static void break_kernel(void)
{
    launch_store(NULL, 8);
}

static void wait_for_first(void)
{
    REQUIRE(cuCtxSetCurrent(first) || cuCtxSynchronize() || cuCtxSetCurrent(second));
}

static void wait_for_firsts_stream(void)
{
    REQUIRE(cuCtxSetCurrent(first) || cuStreamSynchronize(NULL) || cuCtxSetCurrent(second));
}

static void name_first_in_wait(void)
{
    REQUIRE(cuCtxSynchronize_v2(first));
}

static void wait_for_second(void)
{
    REQUIRE(cuCtxSynchronize());
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(break_graph),
        SCENARIO(run_graph),
        SCENARIO(break_kernel),
        SCENARIO(wait_for_first),
        SCENARIO(wait_for_firsts_stream),
        SCENARIO(name_first_in_wait),
        SCENARIO(wait_for_second),
    };
    (void)count;
    turn_to_second();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
