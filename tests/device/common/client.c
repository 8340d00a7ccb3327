#include "client.h"

#include "devices.h"

#include <dlfcn.h>

static Driver functions;
static CUresult initialisation;
static __typeof__(cuGetProcAddress_v2) *get_address;

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *function = NULL;
    get_address(name, &function, version, flags, NULL);
    return function;
}

/* The real libraries ask for the per-thread form too, whether or not the program uses it. */
static void *look_up_both(const char *name, int version)
{
    look_up(name, version < 7000 ? 7000 : version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    return look_up(name, version, CU_GET_PROC_ADDRESS_DEFAULT);
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    get_address = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!get_address)
        unmodelled("a machine without libcuda.so.1");
    look_up("", 0, CU_GET_PROC_ADDRESS_DEFAULT);
    get_address = look_up("cuGetProcAddress", 12000, CU_GET_PROC_ADDRESS_DEFAULT);
#define PLAIN(name, suffix, since) functions.name##suffix = look_up(#name, since, CU_GET_PROC_ADDRESS_DEFAULT);
#define STREAMED(name, suffix, since, ...) functions.name##suffix = look_up_both(#name, since);
#define IMPLICIT STREAMED
#include "entry_points.def"
    initialisation = functions.cuInit(0);
}

const Driver *driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return &functions;
}

CUresult use_device(int device)
{
    static CUcontext retained[MOST_DEVICES];
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    const Driver *cuda = driver();
    TRY(initialisation);
    if (device < 0 || device >= MOST_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    HOLD(&mutex);
    if (!retained[device])
        TRY(cuda->cuDevicePrimaryCtxRetain(&retained[device], device));
    return cuda->cuCtxSetCurrent(retained[device]);
}

CUresult ensure_context(void)
{
    CUcontext context = NULL;
    driver()->cuCtxGetCurrent(&context);
    return context ? CUDA_SUCCESS : use_device(0);
}

CUresult load_opaque_kernel(CUfunction *function, const char *name, size_t size, size_t offset, size_t pointers)
{
    char *ptx;
    size_t length;
    FILE *text = must_exist(open_memstream(&ptx, &length));
    fprintf(text, ".version 7.0\n.target sm_80\n.address_size 64\n");
    fprintf(text, ".visible .entry %s(.param .align 8 .b8 opaque[%zu])\n{\n.reg .b64 %%a;\n", name, size);
    for (size_t i = 0; i < pointers; i++)
        fprintf(text, "ld.param.u64 %%a, [opaque+%zu];\n", offset + i * sizeof(CUdeviceptr));
    fprintf(text, "ret;\n}\n");
    fclose(text);

    CUlibrary library;
    CUkernel kernel;
    CUresult result = driver()->cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0);
    free(ptx);
    TRY(result);
    TRY(driver()->cuLibraryGetKernel(&kernel, library, name));
    return driver()->cuKernelGetFunction(function, kernel);
}
