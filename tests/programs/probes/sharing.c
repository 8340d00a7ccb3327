/* Exports memory in three ways, and runs itself again to import it. The importer prints what it got. */
#include "fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* It travels through the importer's standard input. */
struct exports {
    CUipcMemHandle buffer;
    CUmemPoolPtrExportData pooled;
    int physical, pool;
};

static void import(void)
{
    struct exports exports;
    require(read(STDIN_FILENO, &exports, sizeof exports) != sizeof exports, "read");
    CUdeviceptr opened, again, pooled;
    CUmemGenericAllocationHandle handle;
    CUmemoryPool pool;
    REQUIRE(cuIpcOpenMemHandle(&opened, exports.buffer, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    REQUIRE(cuIpcOpenMemHandle(&again, exports.buffer, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    REQUIRE(cuIpcCloseMemHandle(again));
    REQUIRE(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)exports.physical, BY_DESCRIPTOR));
    CUdeviceptr mapped = map_somewhere(handle, 6 * MIB);
    REQUIRE(cuMemRelease(handle));
    REQUIRE(cuMemPoolImportFromShareableHandle(&pool, (void *)(intptr_t)exports.pool, BY_DESCRIPTOR, 0));
    REQUIRE(cuMemPoolImportPointer(&pooled, pool, &exports.pooled));
    REQUIRE(cuMemFree(pooled));
    REQUIRE(cuMemUnmap(mapped, 6 * MIB));
    REQUIRE(cuIpcCloseMemHandle(opened));
    tell("pid", getpid());
    tell("opened", opened);
    tell("mapped", mapped);
    tell("pooled", pooled);
}

static struct exports export(void)
{
    struct exports exports;
    CUmemAllocationProp properties = on_device(0);
    CUmemPoolProps pool_properties = pool_on_device(0);
    properties.requestedHandleTypes = pool_properties.handleTypes = BY_DESCRIPTOR;
    CUmemGenericAllocationHandle handle;
    CUmemoryPool pool;
    CUdeviceptr pooled;
    REQUIRE(cuIpcGetMemHandle(&exports.buffer, fixture.buffer));
    REQUIRE(cuMemCreate(&handle, 6 * MIB, &properties, 0));
    REQUIRE(cuMemExportToShareableHandle(&exports.physical, handle, BY_DESCRIPTOR, 0));
    REQUIRE(cuMemPoolCreate(&pool, &pool_properties));
    REQUIRE(cuMemPoolExportToShareableHandle(&exports.pool, pool, BY_DESCRIPTOR, 0));
    REQUIRE(cuMemAllocFromPoolAsync(&pooled, 8 * MIB, pool, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    REQUIRE(cuMemPoolExportPointer(&exports.pooled, pooled));
    REQUIRE(fcntl(exports.physical, F_SETFD, 0));
    REQUIRE(fcntl(exports.pool, F_SETFD, 0));
    return exports;
}

int main(int count, char **arguments)
{
    set_up();
    if (count > 1) {
        import();
        return 0;
    }
    struct exports exports = export();
    int ends[2], status;
    pid_t importer;
    REQUIRE(pipe(ends));
    require(write(ends[1], &exports, sizeof exports) != sizeof exports || dup2(ends[0], STDIN_FILENO) < 0, "write");
    REQUIRE(posix_spawn(&importer, arguments[0], NULL, NULL, (char *[]){arguments[0], "import", NULL}, environ));
    return waitpid(importer, &status, 0) != importer || status;
}
