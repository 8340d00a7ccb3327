/* usage: doors DOOR [per_thread]
 * Allocates, captures, instantiates and launches through functions that it gets by one door. */
#include "fixture.h"

#include <dlfcn.h>
#include <stdbool.h>

static const char *door;
static bool per_thread;

static void *through_door(const char *name, const char *suffix, bool has_per_thread_form, void *linked)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, per_thread && has_per_thread_form ? "_ptsz" : "");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function = NULL;
    int flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    int (*look_up)(const char *, void **, int, uint64_t, int *) = NULL;
    if (!strcmp(door, "symbol"))
        function = linked;
    else if (!strcmp(door, "handle"))
        function = dlsym(driver, symbol);
    else if (!strcmp(door, "default"))
        function = dlsym(RTLD_DEFAULT, symbol);
    else if (!strcmp(door, "looked_up_look_up")) /* as the runtime does */
        REQUIRE(cuGetProcAddress_v2("cuGetProcAddress", (void **)&look_up, 12000, 0, NULL));
    else
        look_up = dlsym(driver, door);
    if (look_up)
        REQUIRE(look_up(name, &function, 12000, flags, NULL));
    require(!function, symbol);
    return function;
}

__typeof__(cuStreamBeginCapture_v2) cuStreamBeginCapture_v2_ptsz;
__typeof__(cuStreamEndCapture) cuStreamEndCapture_ptsz;
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
__typeof__(cuGraphLaunch) cuGraphLaunch_ptsz;

#define PLAIN(name, suffix) ((__typeof__(name##suffix) *)through_door(#name, #suffix, false, name##suffix))
#define STREAMED(name, suffix) \
    ((__typeof__(name##suffix) *)through_door(#name, #suffix, true, per_thread ? name##suffix##_ptsz : name##suffix))

int main(int count, char **arguments)
{
    require(count < 2, "the command line");
    door = arguments[1];
    per_thread = count > 2;
    set_up();
    CUstream stream = per_thread ? NULL : fixture.stream;
    struct store_arguments store = {.value = STORED_VALUE};
    CUgraph graph;
    CUgraphExec executable;
    REQUIRE(PLAIN(cuMemAlloc, _v2)(&store.target, 12345));
    REQUIRE(STREAMED(cuLaunchKernel, )(fixture.store, 1, 1, 1, 1, 1, 1, 0, stream, PARAMETERS_OF(store), NULL));
    REQUIRE(STREAMED(cuStreamBeginCapture, _v2)(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    REQUIRE(STREAMED(cuLaunchKernel, )(fixture.store, 1, 1, 1, 1, 1, 1, 0, stream, PARAMETERS_OF(store), NULL));
    REQUIRE(STREAMED(cuStreamEndCapture, )(stream, &graph));
    REQUIRE(PLAIN(cuGraphInstantiateWithFlags, )(&executable, graph, 0));
    REQUIRE(STREAMED(cuGraphLaunch, )(executable, stream));
    REQUIRE(cuCtxSynchronize());
    REQUIRE(PLAIN(cuMemFree, _v2)(store.target));
    tell("target", store.target);
    tell("stream", (uintptr_t)(per_thread ? CU_STREAM_PER_THREAD : stream));
    return 0;
}
