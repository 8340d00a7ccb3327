#include "product.h"

enum { THREADS = 256, TILE_SIZES = 3 };

typedef struct {
    int64_t m, n, k, batches;
    const void *operands[4];
    const void *workspace; /* passed, but not used by these kernels */
    char undocumented[288];
} Arguments;

/* 0, 1 or 2, for tiles of 32, 64 or 128. */
static int tile_class(int64_t extent)
{
    return (extent > 32) + (extent > 512);
}

static CUresult choose_kernel(CUfunction *function, const Product *product)
{
    static const char *const precisions[] = {"sgemm", "dgemm", "fp16_s16816gemm", "bf16_s16816gemm"};
    static CUfunction kernels[COUNT(precisions)][TILE_SIZES][TILE_SIZES][2][2];
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int precision = product->type == CUDA_R_16BF ? 3 : product->type == CUDA_R_16F ? 2 : product->type == CUDA_R_64F;
    int rows = tile_class(product->m), columns = tile_class(product->n);
    bool a = product->transpose_a != CUBLAS_OP_N, b = product->transpose_b != CUBLAS_OP_N;
    HOLD(&mutex);
    CUfunction *kernel = &kernels[precision][rows][columns][a][b];
    if (!*kernel) {
        char name[64];
        snprintf(name, sizeof name, "ampere_%s_%dx%d_%c%c", precisions[precision], 32 << rows, 32 << columns, "nt"[a],
                 "nt"[b]);
        TRY(load_opaque_kernel(kernel, name, sizeof(Arguments), offsetof(Arguments, operands),
                               COUNT((Arguments){0}.operands)));
    }
    *function = *kernel;
    return CUDA_SUCCESS;
}

static unsigned tiles(int64_t extent)
{
    size_t tile = 32 << tile_class(extent);
    return round_up(extent, tile) / tile;
}

cublasStatus_t launch_product(CUstream stream, Product product)
{
    CUfunction kernel;
    Arguments arguments = {
        product.m,         product.n, product.k, product.batches, {product.a, product.b, product.c, product.bias},
        product.workspace, {0}};
    if (product.m < 0 || product.n < 0 || product.k < 0 || product.batches < 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!product.m || !product.n || !product.batches)
        return CUBLAS_STATUS_SUCCESS;
    if (ensure_context() || choose_kernel(&kernel, &product) ||
        driver()->cuLaunchKernel(kernel, tiles(product.m), tiles(product.n), product.batches, THREADS, 1, 1, 0, stream,
                                 (void *[]){&arguments}, NULL))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    return CUBLAS_STATUS_SUCCESS;
}
