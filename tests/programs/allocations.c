/* usage: allocations SCENARIO... */
#include "fixture.h"

#include <errno.h>

static void simple(void)
{
    CUdeviceptr plain, pitched, managed;
    void *host, *pinned;
    size_t pitch;
    REQUIRE(cuMemAlloc(&plain, 1001));
    REQUIRE(cuMemAllocPitch(&pitched, &pitch, 100, 3, 4));
    REQUIRE(cuMemAllocManaged(&managed, 1003, CU_MEM_ATTACH_GLOBAL));
    REQUIRE(cuMemAllocHost(&host, 1004));
    REQUIRE(cuMemHostAlloc(&pinned, 1005, 0));
    REQUIRE(cuMemFree(plain));
    REQUIRE(cuMemFree(pitched));
    REQUIRE(cuMemFree(managed));
    REQUIRE(cuMemFreeHost(host));
    REQUIRE(cuMemFreeHost(pinned));
    REQUIRE(cuMemFree(0));
    tell("plain", plain);
    tell("pitched", pitched);
    tell("pitch", pitch);
    tell("managed", managed);
    tell("host", (uintptr_t)host);
    tell("pinned", (uintptr_t)pinned);
}

static void stream_ordered(void)
{
    CUdeviceptr first, second;
    CUmemoryPool pool;
    REQUIRE(cuDeviceGetDefaultMemPool(&pool, 0));
    REQUIRE(cuMemAllocAsync(&first, 2001, fixture.stream));
    REQUIRE(cuMemAllocFromPoolAsync(&second, 2002, pool, fixture.stream));
    REQUIRE(cuMemFreeAsync(first, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    REQUIRE(cuMemFree(second));
    tell("first", first);
    tell("second", second);
    tell("stream", (uintptr_t)fixture.stream);
}

static void mapped(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle low, high;
    CUdeviceptr base;
    REQUIRE(cuMemAddressReserve(&base, 8 * MIB, 0, 0, 0));
    REQUIRE(cuMemCreate(&low, 2 * MIB, &properties, 0));
    REQUIRE(cuMemCreate(&high, 4 * MIB, &properties, 0));
    REQUIRE(cuMemMap(base, 2 * MIB, 0, low, 0));
    REQUIRE(cuMemMap(base + 2 * MIB, 4 * MIB, 0, high, 0));
    REQUIRE(cuMemRelease(low));
    REQUIRE(cuMemUnmap(base, 6 * MIB));
    REQUIRE(cuMemRelease(high));
    REQUIRE(cuMemAddressFree(base, 8 * MIB));
    tell("base", base);
    tell("low", low);
    tell("high", high);
}

static void refused(void)
{
    CUdeviceptr memory;
    tell("too_much", cuMemAlloc(&memory, (size_t)1 << 46));
    tell("wrong_kind", cuMemFreeHost((void *)fixture.buffer));
    tell("buffer", fixture.buffer);
}

static void inner(void)
{
    CUdeviceptr memory;
    REQUIRE(cuMemAlloc(&memory, 3001)); /* @inner */
}

static void nested(void)
{
    inner(); /* @outer */
}

/* With a bad output folder, opening the trace sets errno on the way. */
static void errno_kept(void)
{
    errno = EDOM;
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, -1);
    tell("errno", errno);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(set_up),  SCENARIO(simple), SCENARIO(stream_ordered), SCENARIO(mapped),
        SCENARIO(refused), SCENARIO(nested), SCENARIO(errno_kept),
    };
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
