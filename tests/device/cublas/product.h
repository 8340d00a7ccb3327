/* A matrix product, as cuBLAS and cuBLASLt both launch it: one kernel, chosen by shape, with one opaque argument. */
#pragma once
#include "client.h"

#include <cublas_v2.h>

typedef struct {
    int64_t m, n, k, batches;
    cudaDataType type;
    cublasOperation_t transpose_a, transpose_b;
    const void *a, *b, *c, *bias, *workspace;
} Product;

cublasStatus_t launch_product(CUstream stream, Product product);
