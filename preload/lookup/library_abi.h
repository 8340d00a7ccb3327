/* What the shim needs of the headers of cuBLAS, cuBLASLt and cuDNN. A unit test holds it against them. */
#pragma once

enum { CUBLAS_NOT_INITIALIZED = 1, CUDNN_NOT_INITIALIZED = 1001 };

/* cublasLtMatmulDescAttributes_t */
enum {
    PRODUCT_EPILOGUE = 7,
    PRODUCT_BIAS = 8,
    PRODUCT_A_SCALE = 17,
    PRODUCT_B_SCALE = 18,
    PRODUCT_D_SCALE = 20,
    PRODUCT_D_MAXIMUM = 21,
};
enum { EPILOGUE_ADDS_BIAS = 4 };

/* cudnnBackendAttributeName_t and cudnnBackendAttributeType_t */
enum { PACK_POINTERS = 1001, ATTRIBUTE_OF_POINTERS = 6 };
