/* The stand-in libcublas: handles, and the products that PyTorch uses for real types. */
#include "product.h"

struct cublasContext {
    CUstream stream;
    cublasMath_t math_mode;
    cublasPointerMode_t pointer_mode;
    CUdeviceptr scratch;
    void *workspace;
};

/* It allocates, as the real one does, which is why a handle cannot be created during a capture. */
cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    CUdeviceptr scratch;
    if (ensure_context() || driver()->cuMemAlloc_v2(&scratch, 128 * KIB))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = duplicate(&(struct cublasContext){.scratch = scratch}, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    driver()->cuMemFree_v2(handle->scratch);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

#define PROPERTY(setter, getter, Type, field) \
    cublasStatus_t setter(cublasHandle_t handle, Type value) \
    { \
        handle->field = value; \
        return CUBLAS_STATUS_SUCCESS; \
    } \
    cublasStatus_t getter(cublasHandle_t handle, Type *value) \
    { \
        *value = handle->field; \
        return CUBLAS_STATUS_SUCCESS; \
    }
PROPERTY(cublasSetStream_v2, cublasGetStream_v2, cudaStream_t, stream)
PROPERTY(cublasSetMathMode, cublasGetMathMode, cublasMath_t, math_mode)
PROPERTY(cublasSetPointerMode_v2, cublasGetPointerMode_v2, cublasPointerMode_t, pointer_mode)

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
    handle->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transpose_a,
                                          cublasOperation_t transpose_b, int m, int n, int k, const void *alpha,
                                          const void *a, cudaDataType a_type, int lda, long long a_stride,
                                          const void *b, cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc, long long c_stride,
                                          int batches, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    return launch_product(handle->stream, (Product){m, n, k, batches, a_type, transpose_a, transpose_b, a, b, c, NULL,
                                                    handle->workspace});
}

/* Every other form is that one, with less said. */
#define MULTIPLY(type, transpose_a, transpose_b, m, n, k, a, b, c, batches) \
    cublasGemmStridedBatchedEx(handle, transpose_a, transpose_b, m, n, k, NULL, a, type, 0, 0, b, type, 0, 0, NULL, c, \
                               type, 0, 0, batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    return MULTIPLY(a_type, transpose_a, transpose_b, m, n, k, a, b, c, 1);
}

cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, int m,
                             int n, int k, const float *alpha, const void *a, cudaDataType a_type, int lda,
                             const void *b, cudaDataType b_type, int ldb, const float *beta, void *c,
                             cudaDataType c_type, int ldc)
{
    return MULTIPLY(a_type, transpose_a, transpose_b, m, n, k, a, b, c, 1);
}

cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void *x, cudaDataType x_type, int x_step, const void *y,
                           cudaDataType y_type, int y_step, void *result, cudaDataType result_type,
                           cudaDataType compute)
{
    return MULTIPLY(x_type, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, n, x, y, result, 1);
}

#define TYPED_PRODUCTS(letter, Real, type) \
    cublasStatus_t cublas##letter##gemm_v2( \
        cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, int m, int n, int k, \
        const Real *alpha, const Real *a, int lda, const Real *b, int ldb, const Real *beta, Real *c, int ldc) \
    { \
        return MULTIPLY(type, transpose_a, transpose_b, m, n, k, a, b, c, 1); \
    } \
    cublasStatus_t cublas##letter##gemmStridedBatched( \
        cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, int m, int n, int k, \
        const Real *alpha, const Real *a, int lda, long long a_stride, const Real *b, int ldb, long long b_stride, \
        const Real *beta, Real *c, int ldc, long long c_stride, int batches) \
    { \
        return MULTIPLY(type, transpose_a, transpose_b, m, n, k, a, b, c, batches); \
    } \
    cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t transpose, int m, int n, \
                                           const Real *alpha, const Real *a, int lda, const Real *x, int x_step, \
                                           const Real *beta, Real *y, int y_step) \
    { \
        return MULTIPLY(type, transpose, CUBLAS_OP_N, m, 1, n, a, x, y, 1); \
    } \
    cublasStatus_t cublas##letter##dot_v2(cublasHandle_t handle, int n, const Real *x, int x_step, const Real *y, \
                                          int y_step, Real *result) \
    { \
        return cublasDotEx(handle, n, x, type, x_step, y, type, y_step, result, type, type); \
    }
TYPED_PRODUCTS(S, float, CUDA_R_32F)
TYPED_PRODUCTS(D, double, CUDA_R_64F)
