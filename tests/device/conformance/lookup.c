/* cuGetProcAddress: which export answers each name, version and flag. */
#include "conformance.h"

#include <dlfcn.h>
#include <string.h>

static void *driver;

/* The suffix of the export that dlsym gives the same address for. */
static const char *suffix_of(const char *name, void *function)
{
    static const char *const suffixes[] = {"",      "_v2",      "_v3",      "_v4",     "_ptsz",
                                           "_ptds", "_v2_ptsz", "_v3_ptsz", "_v2_ptds"};
    if (!function)
        return "none";
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
        if (dlsym(driver, symbol) == function)
            return i ? suffixes[i] : "plain";
    }
    return "not-an-export";
}

static void show_versions(const char *name, cuuint64_t flags)
{
    const char *previous = "none";
    printf("lookup.%s.%s:", name, flags ? "per_thread" : "legacy");
    for (int version = 2000; version <= 13000; version += version % 1000 == 90 ? 910 : 10) {
        void *function = NULL;
        cuGetProcAddress(name, &function, version, flags, NULL);
        const char *suffix = suffix_of(name, function);
        if (strcmp(suffix, previous) != 0)
            printf(" %d %s", version, suffix);
        previous = suffix;
    }
    printf("\n");
}

static void show_refusal(const char *label, const char *name, int version, cuuint64_t flags)
{
    void *function = &driver;
    CUdriverProcAddressQueryResult status = 9;
    CUresult result = cuGetProcAddress(name, &function, version, flags, &status);
    const char *pointer = function ? "set" : "null";
    printf("lookup.%s: %s, pointer %s, status %d\n", label, result_name(result),
           function == &driver ? "untouched" : pointer, status);
}

void observe_lookup(void)
{
    char names[] = "cuGetProcAddress cuCtxSynchronize cuCtxGetDevice cuDevicePrimaryCtxRelease cuMemAlloc cuMemFree "
                   "cuMemAllocPitch cuMemAllocHost cuMemAllocAsync cuMemFreeAsync cuMemMap cuMemcpyAsync cuMemcpyDtoH "
                   "cuMemcpyHtoDAsync cuMemsetD8Async cuLaunchKernel cuLaunchKernelEx cuLaunchHostFunc "
                   "cuStreamSynchronize cuEventRecord cuEventElapsedTime cuStreamBeginCapture cuStreamEndCapture "
                   "cuStreamGetCaptureInfo cuGraphInstantiate cuGraphInstantiateWithFlags "
                   "cuGraphInstantiateWithParams cuGraphLaunch cuGraphExecUpdate cuGraphKernelNodeGetParams "
                   "cuGraphExecKernelNodeSetParams cuGraphGetEdges cuFuncGetParamInfo";
    int version;
    char device[128];
    REQUIRE(cuDriverGetVersion(&version));
    REQUIRE(cuDeviceGetName(device, sizeof device, 0));
    printf("# driver: CUDA %d on %s\n", version, device);

    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    for (char *name = strtok(names, " "); name; name = strtok(NULL, " ")) {
        show_versions(name, CU_GET_PROC_ADDRESS_DEFAULT);
        show_versions(name, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    }
    show_refusal("empty_name", "", 0, 0);
    show_refusal("unknown_name", "cuNothing", 12000, 0);
    show_refusal("suffixed_name", "cuMemAlloc_v2", 12000, 0);
    show_refusal("version_too_old", "cuGraphLaunch", 9000, 0);
    show_refusal("version_too_new", "cuGraphLaunch", 99000, 0);
    show_refusal("bad_flags", "cuGraphLaunch", 12000, 4);

    CUresult (*first_form)(const char *, void **, int, cuuint64_t) = dlsym(driver, "cuGetProcAddress");
    void *function;
    show("lookup.first_form.unknown_name", first_form("cuNothing", &function, 12000, 0));
    show("lookup.first_form.version_too_old", first_form("cuGraphLaunch", &function, 9000, 0));
}
