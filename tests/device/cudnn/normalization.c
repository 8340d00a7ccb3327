/* Batch normalisation, for which PyTorch still uses the older API. Shapes choose nothing here, so descriptors are
 * empty. */
#include "cudnn_context.h"

#define LAUNCH(name, ...) \
    launch_operation(handle, name, (const void *[]){__VA_ARGS__}, \
                     sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))

typedef cudnnTensorDescriptor_t Shape;

cudnnStatus_t cudnnCreateTensorDescriptor(Shape *shape)
{
    *shape = zeroed(1);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(Shape shape, cudnnDataType_t type, int rank, const int sizes[],
                                         const int strides[])
{
    return shape && rank > 0 && rank <= CUDNN_DIM_MAX ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(Shape shape)
{
    free(shape);
    return CUDNN_STATUS_SUCCESS;
}

#define NEEDS_NO_SPACE(function, ...) \
    cudnnStatus_t function(cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fused, __VA_ARGS__, \
                           size_t *size) \
    { \
        *size = 0; \
        return CUDNN_STATUS_SUCCESS; \
    }
NEEDS_NO_SPACE(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, Shape x, Shape z, Shape y, Shape statistics,
               cudnnActivationDescriptor_t activation)
NEEDS_NO_SPACE(cudnnGetBatchNormalizationBackwardExWorkspaceSize, Shape x, Shape y, Shape dy, Shape dz, Shape dx,
               Shape statistics, cudnnActivationDescriptor_t activation)
NEEDS_NO_SPACE(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, cudnnActivationDescriptor_t activation, Shape x)

cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                      const void *alpha, const void *beta, Shape x_shape, const void *x,
                                                      Shape y_shape, void *y, Shape statistics, const void *scale,
                                                      const void *bias, const void *mean, const void *variance,
                                                      double epsilon)
{
    return LAUNCH("cudnn_bn_fw_inf_1C11_kernel_NCHW", x, y, scale, bias, mean, variance);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                       cudnnBatchNormOps_t fused, const void *alpha, const void *beta,
                                                       Shape x_shape, const void *x, Shape z_shape, const void *z,
                                                       Shape y_shape, void *y, Shape statistics, const void *scale,
                                                       const void *bias, double momentum, void *mean, void *variance,
                                                       double epsilon, void *saved_mean, void *saved_variance,
                                                       cudnnActivationDescriptor_t activation, void *workspace,
                                                       size_t workspace_size, void *reserve, size_t reserve_size)
{
    return LAUNCH("cudnn_bn_fw_tr_1C11_kernel_NCHW", x, z, y, scale, bias, mean, variance, saved_mean, saved_variance);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t fused, const void *data_alpha,
    const void *data_beta, const void *parameter_alpha, const void *parameter_beta, Shape x_shape, const void *x,
    Shape y_shape, const void *y, Shape dy_shape, const void *dy, Shape dz_shape, void *dz, Shape dx_shape, void *dx,
    Shape statistics, const void *scale, const void *bias, void *scale_gradient, void *bias_gradient, double epsilon,
    const void *saved_mean, const void *saved_variance, cudnnActivationDescriptor_t activation, void *workspace,
    size_t workspace_size, void *reserve, size_t reserve_size)
{
    return LAUNCH("cudnn_bn_bw_1C11_kernel_new", x, y, dy, dz, dx, scale, bias, scale_gradient, bias_gradient,
                  saved_mean, saved_variance);
}
