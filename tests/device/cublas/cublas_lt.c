/* The stand-in libcublasLt. Its descriptors keep only what shows in a launch. */
#include "product.h"

#include <cublasLt.h>

typedef struct {
    cudaDataType type;
    int32_t batches;
    uint64_t rows, columns;
} Layout;

typedef struct {
    cublasOperation_t transpose_a, transpose_b;
    cublasLtEpilogue_t epilogue;
    const void *bias;
} Operation;

#define DESTROY(function, Handle) \
    cublasStatus_t function(Handle handle) \
    { \
        free(handle); \
        return CUBLAS_STATUS_SUCCESS; \
    }
DESTROY(cublasLtDestroy, cublasLtHandle_t)
DESTROY(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t)
DESTROY(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t)
DESTROY(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t)

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VERSION;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    *handle = zeroed(1);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *field, size_t field_size, const void *value, size_t size)
{
    if (size != field_size)
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(field, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set(&(field), sizeof(field), value, size)

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading_dimension)
{
    *layout = duplicate(&(Layout){type, 1, rows, columns}, sizeof(Layout));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t size)
{
    return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? SET(((Layout *)layout)->batches) : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType_t scale)
{
    *operation = zeroed(sizeof(Operation));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size)
{
    Operation *operation = (Operation *)handle;
    switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
        return SET(operation->transpose_a);
    case CUBLASLT_MATMUL_DESC_TRANSB:
        return SET(operation->transpose_b);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
        return SET(operation->bias);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
        return SET(operation->epilogue);
    default:
        return CUBLAS_STATUS_SUCCESS;
    }
}

/* What was not kept reads as zeros. */
cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              void *value, size_t size, size_t *written)
{
    const Operation *operation = (const Operation *)handle;
    memset(value, 0, *written = size);
    if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER)
        return set(value, size, &operation->bias, sizeof operation->bias);
    if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return set(value, size, &operation->epilogue, sizeof operation->epilogue);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
    *preference = zeroed(sizeof **preference);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t size)
{
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *found)
{
    if (wanted < 1)
        return CUBLAS_STATUS_INVALID_VALUE;
    results[0] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_SUCCESS};
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t workspace_size,
                              cudaStream_t stream)
{
    const Operation *operation = (const Operation *)description;
    const Layout *left = (const Layout *)a_layout, *result = (const Layout *)d_layout;
    int64_t k = operation->transpose_a == CUBLAS_OP_N ? left->columns : left->rows;
    return launch_product(stream, (Product){result->rows, result->columns, k, result->batches, left->type,
                                            operation->transpose_a, operation->transpose_b, a, b, d, operation->bias,
                                            workspace});
}
