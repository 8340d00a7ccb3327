/* Uses NCCL from a library, so that host.c gets both of them locally, as a PyTorch job does. */
#include "fixture.h"

#include <nccl.h>

void run_collectives(void)
{
    set_up();
    ncclUniqueId id;
    ncclComm_t communicator;
    int version;
    char *source = (char *)fixture.buffer, *target = source + MIB;
    REQUIRE(ncclGetVersion(&version));
    REQUIRE(ncclGetUniqueId(&id));
    REQUIRE(ncclCommInitRank(&communicator, 4, id, 2));
    REQUIRE(ncclAllReduce(source, target, 10, ncclFloat32, ncclMax, communicator, fixture.stream));
    REQUIRE(ncclBcast(source, 11, ncclInt64, 3, communicator, fixture.stream));
    REQUIRE(ncclGroupStart());
    REQUIRE(ncclSend(source, 12, ncclInt8, 1, communicator, fixture.stream));
    REQUIRE(ncclRecv(target, 13, ncclInt8, 3, communicator, fixture.stream));
    REQUIRE(ncclGroupEnd());
    REQUIRE(ncclReduce(source, target, 14, ncclFloat16, ncclProd, 1, communicator, fixture.stream));
    begin_capture();
    REQUIRE(ncclAllGather(source, target, 15, ncclFloat32, communicator, fixture.stream));
    instantiate(end_capture());
    CUdeviceptr own;
    REQUIRE(cuMemAlloc(&own, 12345));
    tell("refusal", ncclSend(source, 16, ncclInt8, 99, communicator, fixture.stream));
    tell("version", version);
    tell("communicator", (uintptr_t)communicator);
    tell("source", (uintptr_t)source);
    tell("target", (uintptr_t)target);
}

void use_allocator(void)
{
    void *memory;
    set_up();
    REQUIRE(ncclMemAlloc(&memory, 3 * MIB));
    REQUIRE(ncclMemFree(memory));
}

/* The second round's call on device 1 is of another size. */
void drive_three_devices(void)
{
    ncclComm_t communicators[3];
    set_up();
    REQUIRE(ncclCommInitAll(communicators, COUNT_OF(communicators), NULL));
    for (int round = 0; round < 2; round++) {
        REQUIRE(ncclGroupStart());
        for (size_t rank = 0; rank < COUNT_OF(communicators); rank++)
            REQUIRE(ncclAllReduce(NULL, NULL, 8 + (round && rank == 1), ncclInt8, ncclSum, communicators[rank], NULL));
        REQUIRE(ncclGroupEnd());
    }
}
