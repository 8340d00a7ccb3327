/* Modules and libraries, and what can be asked about their kernels. */
#include "../data/data.h"

KernelCode *module_add_kernel(CUmodule module, const char *name, size_t length)
{
    APPEND(module->kernels, module->kernel_count, (KernelCode){.name = must_exist(strndup(name, length))});
    return &module->kernels[module->kernel_count - 1];
}

static void *handle_for(KernelCode *code, HandleKind kind)
{
    choose_arithmetic(code);
    CUfunction handle = handle_new(kind, sizeof *handle);
    handle->code = code;
    return handle;
}

CUfunction kernel_function(KernelCode *code)
{
    if (!code->function)
        code->function = handle_for(code, HANDLE_FUNCTION);
    return code->function;
}

static CUresult load(CUmodule *handle, const void *image)
{
    LOCKED();
    TRY(driver_ready());
    EXPECT(handle && image, INVALID_VALUE);
    CUmodule module = handle_new(HANDLE_MODULE, sizeof *module);
    CUresult result = image_read(module, image);
    if (result)
        cuModuleUnload(module);
    else
        *handle = module;
    return result;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CUcontext context;
    TRY(context_current(&context));
    return load(module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    FILE *file = fopen(path, "rbe");
    EXPECT(file, FILE_NOT_FOUND);
    long size = fseek(file, 0, SEEK_END) ? 0 : ftell(file);
    char *image = zeroed(size > 0 ? size + 1 : 1);
    rewind(file);
    bool whole = size > 0 && fread(image, size, 1, file) == 1;
    CUresult result = whole ? cuModuleLoadData(module, image) : CUDA_ERROR_INVALID_IMAGE;
    free(image);
    fclose(file);
    return result;
}

CUresult cuModuleUnload(CUmodule module)
{
    LOCKED();
    EXPECT(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    for (size_t i = 0; i < module->kernel_count; i++) {
        KernelCode *code = &module->kernels[i];
        if (code->function)
            handle_free(code->function);
        if (code->kernel)
            handle_free(code->kernel);
        free(code->name);
        free(code->parameters);
        free(code->pointer_offsets);
        free(code->certain_offsets);
    }
    free(module->kernels);
    handle_free(module);
    return CUDA_SUCCESS;
}

static CUresult find_kernel(KernelCode **code, CUmodule module, const char *name)
{
    EXPECT(handle_is(module, HANDLE_MODULE), INVALID_HANDLE);
    for (size_t i = 0; i < module->kernel_count; i++) {
        *code = &module->kernels[i];
        if (strcmp((*code)->name, name) == 0)
            return CUDA_SUCCESS;
    }
    return fail(CUDA_ERROR_NOT_FOUND, "The module has no kernel of that name");
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    KernelCode *code;
    LOCKED();
    TRY(find_kernel(&code, module, name));
    *function = kernel_function(code);
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
{
    CUmodule module;
    TRY(load(&module, image));
    *library = (CUlibrary)module;
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    KernelCode *code;
    LOCKED();
    TRY(find_kernel(&code, (CUmodule)library, name));
    if (!code->kernel)
        code->kernel = handle_for(code, HANDLE_KERNEL);
    *kernel = code->kernel;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    LOCKED();
    EXPECT(handle_is(kernel, HANDLE_KERNEL), INVALID_HANDLE);
    *function = kernel_function(((CUfunction)kernel)->code);
    return CUDA_SUCCESS;
}

static CUresult get_name(const char **name, CUfunction handle, HandleKind kind)
{
    EXPECT(name && handle, INVALID_VALUE);
    EXPECT(handle_is(handle, kind), INVALID_HANDLE);
    *name = handle->code->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    return get_name(name, function, HANDLE_FUNCTION);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return get_name(name, (CUfunction)kernel, HANDLE_KERNEL);
}

static CUresult get_parameter(CUfunction handle, HandleKind kind, size_t index, size_t *offset, size_t *size)
{
    EXPECT(handle_is(handle, kind), INVALID_HANDLE);
    EXPECT(offset && index < handle->code->parameter_count, INVALID_VALUE);
    *offset = handle->code->parameters[index].offset;
    if (size)
        *size = handle->code->parameters[index].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return get_parameter(function, HANDLE_FUNCTION, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return get_parameter((CUfunction)kernel, HANDLE_KERNEL, index, offset, size);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    static const int typical[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 48 * KIB,
    };
    EXPECT(is_launchable(function), INVALID_HANDLE);
    EXPECT(attribute < CU_FUNC_ATTRIBUTE_MAX, INVALID_VALUE);
    *value = typical[attribute];
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    EXPECT(is_launchable(function), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
{
    return cuFuncGetAttribute(value, attribute, (CUfunction)kernel);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device)
{
    return cuFuncSetAttribute((CUfunction)kernel, attribute, value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    EXPECT(is_launchable(function), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function, int block_size,
                                                              size_t shared, unsigned flags)
{
    EXPECT(is_launchable(function), INVALID_HANDLE);
    *blocks = 2;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int block_size, size_t shared)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, block_size, shared, 0);
}
