/* Memory in all its forms, the reuse of handles and addresses, and work that finishes late. */
#include "conformance.h"

/* Creates and destroys one object at a time, and tells whether any handle comes twice. */
#define SHOW_REUSE(name, Type, create, destroy) \
    do { \
        Type seen[16]; \
        bool reused = false; \
        for (size_t i = 0; i < COUNT(seen); i++) { \
            Type handle; \
            REQUIRE(create); \
            seen[i] = handle; \
            REQUIRE(destroy); \
            for (size_t k = 0; k < i; k++) \
                reused |= seen[k] == seen[i]; \
        } \
        show_fact("reuse." name, reused); \
    } while (0)

static void observe_handle_reuse(void)
{
    CUgraph graph = capture_stores(fixture.store, fixture.buffer, 1);
    SHOW_REUSE("stream", CUstream, cuStreamCreate(&handle, 0), cuStreamDestroy(handle));
    SHOW_REUSE("event", CUevent, cuEventCreate(&handle, 0), cuEventDestroy(handle));
    SHOW_REUSE("graph", CUgraph, cuGraphCreate(&handle, 0), cuGraphDestroy(handle));
    SHOW_REUSE("executable", CUgraphExec, cuGraphInstantiate(&handle, graph, 0), cuGraphExecDestroy(handle));
}

void observe_reuse(void)
{
    observe_handle_reuse();
    SHOW_REUSE("large_address", CUdeviceptr, cuMemAlloc(&handle, 20 * MIB), cuMemFree(handle));
    SHOW_REUSE("small_address", CUdeviceptr, cuMemAlloc(&handle, 100), cuMemFree(handle));
    SHOW_REUSE("pinned_address", void *, cuMemHostAlloc(&handle, 4096, 0), cuMemFreeHost(handle));
    SHOW_REUSE("stream_ordered_address", CUdeviceptr, cuMemAllocAsync(&handle, MIB, fixture.stream),
               cuMemFreeAsync(handle, fixture.stream));
}

void observe_progress(void)
{
    CUevent before = new_event(), after = new_event();
    unsigned long long nanoseconds = 300000000;
    float elapsed;
    show("progress.query_idle_stream", cuStreamQuery(fixture.stream));
    show("progress.query_unrecorded_event", cuEventQuery(after));
    show("progress.time_unrecorded_events", cuEventElapsedTime(&elapsed, before, after));
    REQUIRE(cuEventRecord(before, fixture.stream));
    REQUIRE(cuLaunchKernel(fixture.spin, 1, 1, 1, 1, 1, 1, 0, fixture.stream, (void *[]){&nanoseconds}, NULL));
    REQUIRE(cuEventRecord(after, fixture.stream));
    REQUIRE(cuStreamWaitEvent(fixture.side, after, 0));
    show("progress.query_busy_stream", cuStreamQuery(fixture.stream));
    show("progress.query_waiting_stream", cuStreamQuery(fixture.side));
    show("progress.query_pending_event", cuEventQuery(after));
    show("progress.time_pending_event", cuEventElapsedTime(&elapsed, before, after));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    show("progress.query_finished_stream", cuStreamQuery(fixture.stream));
    show("progress.query_finished_event", cuEventQuery(after));
    show("progress.time_finished_events", cuEventElapsedTime(&elapsed, before, after));
}

static void show_pointer(const char *name, CUdeviceptr address)
{
    unsigned type = 0, managed = 0;
    CUresult result = cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    printf("memory.pointer.%s: %s, type %u, managed %u\n", name, result_name(result), type, managed);
}

static void show_range(const char *name, CUdeviceptr start, size_t offset)
{
    CUdeviceptr base = start;
    size_t size = 0;
    CUresult result = cuMemGetAddressRange(&base, &size, start + offset);
    printf("memory.range.%s: %s, from %lld, size %zu\n", name, result_name(result), (long long)(base - start), size);
}

static void observe_plain_memory(void)
{
    CUdeviceptr address, other;
    size_t pitch;
    show("memory.allocate_nothing", cuMemAlloc(&address, 0));
    show("memory.allocate_too_much", cuMemAlloc(&address, 1ull << 40));
    show("memory.free_null", cuMemFree(0));
    show("memory.free_interior", cuMemFree(fixture.buffer + 512));
    show_fact("memory.large_is_2MiB_aligned", fixture.buffer % (2 * MIB) == 0);
    show_pointer("device", fixture.buffer + 8);
    show_pointer("pinned", (CUdeviceptr)fixture.pinned);
    show_pointer("pageable", (CUdeviceptr)&pitch);
    REQUIRE(cuMemAlloc(&address, 100));
    REQUIRE(cuMemAlloc(&other, 100));
    printf("memory.small_spacing: %lld\n", (long long)(other - address));
    show_range("small", address, 10);
    REQUIRE(cuMemFree(address));
    show_pointer("freed", address);
    show("memory.free_twice", cuMemFree(address));
    REQUIRE(cuMemAllocPitch(&address, &pitch, 100, 3, 4));
    printf("memory.pitch_of_100_bytes: %zu\n", pitch);
    show("memory.allocate_managed", cuMemAllocManaged(&address, 4096, CU_MEM_ATTACH_GLOBAL));
    show_pointer("managed", address);
    REQUIRE(cuCtxSetCurrent(NULL));
    show("memory.allocate_without_context", cuMemAlloc(&address, 100));
    REQUIRE(cuCtxSetCurrent(fixture.context));
}

static void show_pool(const char *name, CUmemoryPool pool)
{
    cuuint64_t used, reserved;
    REQUIRE(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    REQUIRE(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    printf("memory.pool.%s: %zu used, %zu reserved\n", name, (size_t)used, (size_t)reserved);
}

static void observe_pools(void)
{
    CUmemoryPool pool;
    CUdeviceptr address;
    cuuint64_t keep_everything = UINT64_MAX;
    REQUIRE(cuDeviceGetDefaultMemPool(&pool, 0));
    REQUIRE(cuMemAllocAsync(&address, MIB, fixture.stream));
    show_pool("allocated", pool);
    show_pointer("stream_ordered", address);
    REQUIRE(cuMemFreeAsync(address, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    show_pool("freed", pool);
    REQUIRE(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_everything));
    REQUIRE(cuMemAllocFromPoolAsync(&address, 40 * MIB, pool, fixture.stream));
    show("memory.pool.synchronous_free", cuMemFree(address));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    show_pool("kept", pool);
    REQUIRE(cuMemPoolTrimTo(pool, 0));
    show_pool("trimmed", pool);
}

static void observe_virtual_memory(void)
{
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle first, second, retained = 0;
    CUdeviceptr base;
    size_t page;
    REQUIRE(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    printf("memory.virtual.granularity: %zu\n", page);
    show("memory.virtual.create_odd_size", cuMemCreate(&first, 4096, &properties, 0));
    REQUIRE(cuMemAddressReserve(&base, 4 * page, 0, 0, 0));
    show_pointer("reserved", base);
    REQUIRE(cuMemCreate(&first, page, &properties, 0));
    REQUIRE(cuMemCreate(&second, page, &properties, 0));
    REQUIRE(cuMemMap(base, page, 0, first, 0));
    show("memory.virtual.map_twice", cuMemMap(base, page, 0, second, 0));
    REQUIRE(cuMemMap(base + page, page, 0, second, 0));
    REQUIRE(cuMemSetAccess(base, 2 * page, &access, 1));
    show("memory.virtual.access_to_unmapped", cuMemSetAccess(base + 2 * page, page, &access, 1));
    show_pointer("mapped", base);
    show_range("second_mapping", base, page + 8);
    show("memory.virtual.retain", cuMemRetainAllocationHandle(&retained, (void *)(base + page)));
    show_fact("memory.virtual.retained_is_same_handle", retained == second);
    show("memory.virtual.release_while_mapped", cuMemRelease(first));
    show("memory.virtual.free_while_mapped", cuMemAddressFree(base, 4 * page));
    show("memory.virtual.unmap_two_at_once", cuMemUnmap(base, 2 * page));
    show_pointer("unmapped", base);
    show("memory.virtual.free", cuMemAddressFree(base, 4 * page));
}

void observe_memory(void)
{
    observe_plain_memory();
    observe_pools();
    observe_virtual_memory();
}
