/* Opens the driver, uses it and closes it, several times over, as a plugin host does. */
#include "fixture.h"

#include <dlfcn.h>

#define CALL(name, ...) REQUIRE(((__typeof__(name) *)dlsym(driver, #name))(__VA_ARGS__))

enum { ROUNDS = 3 };

int main(void)
{
    for (int round = 1; round <= ROUNDS; round++) {
        void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
        CUcontext context;
        CUdeviceptr memory;
        require(!driver, "dlopen");
        CALL(cuInit, 0);
        CALL(cuDevicePrimaryCtxRetain, &context, 0);
        CALL(cuCtxSetCurrent, context);
        CALL(cuMemAlloc_v2, &memory, round);
        CALL(cuMemFree_v2, memory);
        CALL(cuDevicePrimaryCtxRelease_v2, 0);
        REQUIRE(dlclose(driver));
    }
    tell("rounds", ROUNDS);
    return 0;
}
