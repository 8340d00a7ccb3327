/* The calls that nvcc's generated code makes, and launches. A fat binary is loaded when a kernel of it is first used.
 */
#include "runtime.h"

#define uthash_fatal(message) unmodelled("running out of host memory")
#include <uthash.h>

typedef struct {
    const void *image;
    CUlibrary library;
} FatBinary;

typedef struct {
    const void *stub;
    const char *name;
    FatBinary *binary;
    CUkernel kernel;
    UT_hash_handle hh;
} Registration;

typedef struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} Configuration;

/* A launch's arguments may launch kernels themselves, between its push and its pop. */
enum { MOST_NESTED_LAUNCHES = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Registration *registrations;
static __thread Configuration configurations[MOST_NESTED_LAUNCHES];
static __thread size_t configuration_count;

void **__cudaRegisterFatBinary(void *image)
{
    return duplicate(&(FatBinary){.image = image}, sizeof(FatBinary));
}

void __cudaRegisterFunction(void **binary, const char *stub, char *device_function, const char *name, int thread_limit,
                            uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size, int *warp_size)
{
    Registration *registration = zeroed(sizeof *registration);
    registration->stub = stub;
    registration->name = name;
    registration->binary = (FatBinary *)binary;
    HOLD(&mutex);
    HASH_ADD_PTR(registrations, stub, registration);
}

void __cudaRegisterVar(void **binary, char *variable, char *device_address, const char *name, int external, size_t size,
                       int constant, int global)
{
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
}

/* Runs at exit, when other threads may still launch, so nothing is freed. */
void __cudaUnregisterFatBinary(void **binary)
{
}

char __cudaInitModule(void **binary)
{
    return 1;
}

CUresult kernel_of(CUkernel *kernel, const void *stub)
{
    Registration *registration;
    TRY(ensure_context());
    HOLD(&mutex);
    HASH_FIND_PTR(registrations, &stub, registration);
    if (!registration) {
        *kernel = (CUkernel)stub;
        return CUDA_SUCCESS;
    }
    FatBinary *binary = registration->binary;
    if (!binary->library)
        TRY(driver()->cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0, NULL, NULL, 0));
    if (!registration->kernel)
        TRY(driver()->cuLibraryGetKernel(&registration->kernel, binary->library, registration->name));
    *kernel = registration->kernel;
    return CUDA_SUCCESS;
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    return remember(kernel_of(kernel, stub));
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    return cudaGetKernel(kernel, stub);
}

static cudaError_t function_of(CUfunction *function, const void *stub)
{
    CUkernel kernel;
    TRY(cudaGetKernel(&kernel, stub));
    return ASK(cuKernelGetFunction, function, kernel);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub)
{
    return function_of(function, stub);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    if (configuration_count == MOST_NESTED_LAUNCHES)
        return remember(CUDA_ERROR_OUT_OF_MEMORY);
    configurations[configuration_count++] = (Configuration){grid, block, shared, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream)
{
    if (!configuration_count)
        return cudaErrorMissingConfiguration;
    const Configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared = top->shared;
    *stream = top->stream;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream)
{
    return CALL(cuLaunchKernel, (CUfunction)kernel, DIMENSIONS(grid, block), shared, stream, arguments, NULL);
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream)
{
    CUkernel kernel;
    TRY(cudaGetKernel(&kernel, stub));
    return __cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                                        cudaStream_t stream)
{
    CUkernel kernel;
    TRY(cudaGetKernel(&kernel, stub));
    return ASK(cuLaunchCooperativeKernel, (CUfunction)kernel, DIMENSIONS(grid, block), shared, stream, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub, void **arguments)
{
    CUkernel kernel;
    CUlaunchConfig launch = {DIMENSIONS(config->gridDim, config->blockDim), config->dynamicSmemBytes, config->stream,
                             (CUlaunchAttribute *)config->attrs, config->numAttrs};
    TRY(cudaGetKernel(&kernel, stub));
    return ASK(cuLaunchKernelEx, &launch, (CUfunction)kernel, arguments, NULL);
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function;
    TRY(function_of(&function, stub));
    return ASK(cuFuncSetAttribute, function, (CUfunction_attribute)attribute, value);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *stub)
{
#define GET(field, name) TRY(ASK(cuFuncGetAttribute, &attributes->field, CU_FUNC_ATTRIBUTE_##name, function))
    CUfunction function;
    TRY(function_of(&function, stub));
    *attributes = (struct cudaFuncAttributes){0};
    GET(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    GET(numRegs, NUM_REGS);
    GET(ptxVersion, PTX_VERSION);
    GET(binaryVersion, BINARY_VERSION);
    GET(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int block_size,
                                                                   size_t shared, unsigned flags)
{
    CUfunction function;
    TRY(function_of(&function, stub));
    return ASK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, function, block_size, shared, flags);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int block_size, size_t shared)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, block_size, shared, 0);
}
