/* usage: samples SCENARIO...
 * Changes the driver's figures, and prints what the driver itself then says. */
#include "fixture.h"

#include <pthread.h>

static uint64_t used_bytes(void)
{
    size_t available, total;
    REQUIRE(cuMemGetInfo(&available, &total));
    return total - available;
}

static void figures(void)
{
    size_t total;
    REQUIRE(cuMemGetInfo(&(size_t){0}, &total));
    tell("total", total);
    tell("used", used_bytes());
}

static void tell_reserved(const char *name, CUmemoryPool pool)
{
    cuuint64_t bytes;
    REQUIRE(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    tell(name, bytes);
}

static void two_pools(void)
{
    CUmemPoolProps properties = pool_on_device(0);
    CUmemoryPool standard, own;
    CUdeviceptr small, large;
    REQUIRE(cuDeviceGetDefaultMemPool(&standard, 0));
    REQUIRE(cuMemPoolSetAttribute(standard, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    REQUIRE(cuMemPoolCreate(&own, &properties));
    REQUIRE(cuMemAllocAsync(&small, MIB, fixture.stream));
    REQUIRE(cuMemAllocFromPoolAsync(&large, 40 * MIB, own, fixture.stream));
    tell_reserved("standard", standard);
    tell_reserved("own", own);
    REQUIRE(cuMemFreeAsync(small, fixture.stream));
    REQUIRE(cuMemFreeAsync(large, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    REQUIRE(cuMemPoolDestroy(own));
    REQUIRE(cuMemPoolTrimTo(standard, 0));
}

static void executable(void)
{
    begin_capture();
    for (int node = 0; node < 4000; node++)
        launch_store(fixture.stream, fixture.buffer);
    CUgraph graph = end_capture();
    uint64_t before = used_bytes();
    CUgraphExec large = instantiate(graph);
    tell("cost", used_bytes() - before);
    REQUIRE(cuGraphExecDestroy(large));
    tell("left", used_bytes() - before);
}

static void *churn(void *unused)
{
    REQUIRE(cuCtxSetCurrent(fixture.context));
    for (int i = 0; i < 5000; i++) {
        CUdeviceptr memory;
        REQUIRE(cuMemAlloc(&memory, 2 * MIB * (1 + i % 3)));
        REQUIRE(cuMemFree(memory));
    }
    return unused;
}

static void one_thread(void)
{
    churn(NULL);
}

static void two_threads(void)
{
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, churn, NULL));
    churn(NULL);
    REQUIRE(pthread_join(other, NULL));
}

static void *create_physical(void *unused)
{
    CUmemAllocationProp properties = on_device(0);
    CUmemGenericAllocationHandle handle;
    REQUIRE(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    return unused;
}

/* A thread with no context allocates while this one captures in the strictest mode. */
static void beside_capture(void)
{
    CUdeviceptr memory;
    pthread_t other;
    REQUIRE(cuMemAllocAsync(&memory, MIB, fixture.stream));
    begin_capture();
    REQUIRE(cuMemAllocAsync(&memory, MIB, fixture.stream));
    REQUIRE(pthread_create(&other, NULL, create_physical, NULL));
    REQUIRE(pthread_join(other, NULL));
    end_capture();
}

static void before_any_context(void)
{
    REQUIRE(cuInit(0));
    create_physical(NULL);
}

static void log_size(void)
{
    static char log[25600];
    size_t size = sizeof log;
    REQUIRE(cuLogsDumpToMemory(NULL, log, &size, 0));
    tell("log_size", size);
}

static void kernels_then_allocation(void)
{
    CUdeviceptr memory;
    for (int i = 0; i < 3; i++)
        launch_store(fixture.stream, fixture.buffer);
    REQUIRE(cuMemAlloc(&memory, 1));
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(set_up),         SCENARIO(figures),
        SCENARIO(two_pools),      SCENARIO(executable),
        SCENARIO(one_thread),     SCENARIO(two_threads),
        SCENARIO(beside_capture), SCENARIO(before_any_context),
        SCENARIO(log_size),       SCENARIO(kernels_then_allocation),
    };
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
