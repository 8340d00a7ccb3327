/* Another tool's preload, which hooks dlsym and cudaMalloc and prints the allocations that it sees. OTHER_TOOL may
 * hold: chains   it passes look-ups to the next preload's dlsym, and not straight to libc's wraps    it hands out its
 * own cuGetProcAddress, and through that its own cuMemAlloc, as GPU-sharing tools do */
#include <cuda.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static __typeof__(cuGetProcAddress_v2) *next_look_up;
static __typeof__(cuMemAlloc_v2) *next_allocate;

static bool has_habit(const char *habit)
{
    return strstr(getenv("OTHER_TOOL") ?: "", habit);
}

static void *next_dlsym(void *handle, const char *name)
{
    __typeof__(dlsym) *next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    if (has_habit("chains"))
        next = next(RTLD_NEXT, "dlsym");
    return next(handle, name);
}

static CUresult allocate(CUdeviceptr *address, size_t size)
{
    printf("other tool: cuMemAlloc %zu\n", size);
    return next_allocate(address, size);
}

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    CUresult result = next_look_up(name, function, version, flags, status);
    if (!result && !strcmp(name, "cuGetProcAddress") && version >= 12000)
        *function = look_up;
    if (!result && !strcmp(name, "cuMemAlloc") && version >= 3020) {
        next_allocate = *function;
        *function = allocate;
    }
    return result;
}

void *dlsym(void *restrict handle, const char *restrict name)
{
    void *function = next_dlsym(handle, name);
    if (!function || !has_habit("wraps") || strcmp(name, "cuGetProcAddress_v2") != 0)
        return function;
    next_look_up = function;
    return look_up;
}

int cudaMalloc(void **address, size_t size)
{
    printf("other tool: cudaMalloc %zu\n", size);
    return ((__typeof__(cudaMalloc) *)next_dlsym(RTLD_NEXT, "cudaMalloc"))(address, size);
}
