/* Kernels that never run: a name and the layout of their parameters, read from the image that they came in. */
#pragma once
#include "driver.h"

typedef struct {
    size_t offset, size;
} Parameter;

typedef struct KernelCode {
    char *name;
    Parameter *parameters;
    size_t parameter_count;
    size_t *pointer_offsets; /* the words of the argument buffer that the kernel would dereference */
    size_t pointer_count;
    size_t *certain_offsets; /* those that its code is seen to dereference, whatever their values */
    size_t certain_count;
    CUfunction function;
    CUkernel kernel;
    void (*compute)(const struct KernelCode *code, void **arguments); /* NULL for nearly all */
} KernelCode;

/* A CUlibrary is one of these too. */
struct CUmod_st {
    HandleKind kind;
    KernelCode *kernels;
    size_t kernel_count;
};

/* A CUkernel is one of these too, with the other kind. */
struct CUfunc_st {
    HandleKind kind;
    KernelCode *code;
};

static inline size_t kernel_argument_size(const KernelCode *code)
{
    if (!code->parameter_count)
        return 0;
    const Parameter *last = &code->parameters[code->parameter_count - 1];
    return last->offset + last->size;
}

/* Launches take either kind of handle. */
static inline bool is_launchable(CUfunction function)
{
    return handle_is(function, HANDLE_FUNCTION) || handle_is(function, HANDLE_KERNEL);
}

/* No memory is ever mapped there. */
static inline bool is_in_null_page(CUdeviceptr address)
{
    return address < 4 * KIB;
}

/* ---- launch.c */
CUresult launch_unpack_extra(void **extra, const void **buffer, size_t *size);

/* ---- module.c */
KernelCode *module_add_kernel(CUmodule module, const char *name, size_t length);
CUfunction kernel_function(KernelCode *code);

/* ---- images/image.c: a fat binary, a cubin or PTX */
CUresult image_read(CUmodule module, const void *image);

/* ---- images/ptx.c */
CUresult ptx_read(CUmodule module, const char *text);
