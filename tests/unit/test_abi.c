/* Holds the shim's own spelling of the binary interface against NVIDIA's headers. */
#include "unit.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nccl.h>

#include "preload/lookup/cuda_abi.h"
#include "preload/lookup/library_abi.h"
#include "same_field.h"
#include "trace_format.h"

#define SAME_SHAPE(ours, theirs) \
    SAME_FIELD(ours, grid[0], theirs, gridDimX); \
    SAME_FIELD(ours, grid[1], theirs, gridDimY); \
    SAME_FIELD(ours, grid[2], theirs, gridDimZ); \
    SAME_FIELD(ours, block[0], theirs, blockDimX); \
    SAME_FIELD(ours, block[1], theirs, blockDimY); \
    SAME_FIELD(ours, block[2], theirs, blockDimZ); \
    SAME_FIELD(ours, shared_bytes, theirs, sharedMemBytes)

#define SAME_COPY_SIDE(side, prefix) \
    SAME_FIELD(cu_copy_node, side.x_bytes, CUDA_MEMCPY3D, prefix##XInBytes); \
    SAME_FIELD(cu_copy_node, side.y, CUDA_MEMCPY3D, prefix##Y); \
    SAME_FIELD(cu_copy_node, side.z, CUDA_MEMCPY3D, prefix##Z); \
    SAME_FIELD(cu_copy_node, side.memory_type, CUDA_MEMCPY3D, prefix##MemoryType); \
    SAME_FIELD(cu_copy_node, side.host, CUDA_MEMCPY3D, prefix##Host); \
    SAME_FIELD(cu_copy_node, side.device, CUDA_MEMCPY3D, prefix##Device); \
    SAME_FIELD(cu_copy_node, side.pitch, CUDA_MEMCPY3D, prefix##Pitch); \
    SAME_FIELD(cu_copy_node, side.height, CUDA_MEMCPY3D, prefix##Height)

TEST(structures_that_the_driver_fills_are_whole)
{
    assert_int_equal(sizeof(struct cu_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
    assert_int_equal(sizeof(struct cu_copy_node), sizeof(CUDA_MEMCPY3D));
    assert_int_equal(sizeof(struct cu_memset_node), sizeof(CUDA_MEMSET_NODE_PARAMS));
    assert_int_equal(sizeof(struct cu_allocation_node), sizeof(CUDA_MEM_ALLOC_NODE_PARAMS));
    assert_int_equal(sizeof(struct cu_ipc_handle), sizeof(CUipcMemHandle));
    assert_int_equal(sizeof(struct cu_uuid), sizeof(CUuuid));
    assert_int_equal(sizeof(struct nccl_id), sizeof(ncclUniqueId));
    assert_int_equal(sizeof(cu_address), sizeof(CUdeviceptr));
}

TEST(nodes_that_hold_graphs)
{
    assert_int_equal(CU_NODE_CONDITIONAL, CU_GRAPH_NODE_TYPE_CONDITIONAL);
    SAME_FIELD(cu_any_node, child, CUgraphNodeParams, graph.graph);
    SAME_FIELD(cu_any_node, conditional.body_count, CUgraphNodeParams, conditional.size);
    SAME_FIELD(cu_any_node, conditional.bodies, CUgraphNodeParams, conditional.phGraph_out);
}

TEST(launches)
{
    SAME_SHAPE(cu_launch_config, CUlaunchConfig);
    SAME_FIELD(cu_launch_config, stream, CUlaunchConfig, hStream);
    SAME_SHAPE(cu_kernel_node, CUDA_KERNEL_NODE_PARAMS_v2);
    SAME_FIELD(cu_kernel_node, function, CUDA_KERNEL_NODE_PARAMS_v2, func);
    SAME_FIELD(cu_kernel_node, arguments, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
    SAME_FIELD(cu_kernel_node, extra, CUDA_KERNEL_NODE_PARAMS_v2, extra);
    SAME_FIELD(cu_kernel_node, kernel, CUDA_KERNEL_NODE_PARAMS_v2, kern);
}

TEST(copies)
{
    SAME_COPY_SIDE(source, src);
    SAME_COPY_SIDE(target, dst);
    SAME_FIELD(cu_copy_node, width_bytes, CUDA_MEMCPY3D, WidthInBytes);
    SAME_FIELD(cu_copy_node, height, CUDA_MEMCPY3D, Height);
    SAME_FIELD(cu_copy_node, depth, CUDA_MEMCPY3D, Depth);
}

TEST(memsets_and_physical_memory)
{
    SAME_FIELD(cu_memset_node, target, CUDA_MEMSET_NODE_PARAMS, dst);
    SAME_FIELD(cu_memset_node, element_size, CUDA_MEMSET_NODE_PARAMS, elementSize);
    SAME_FIELD(cu_memset_node, width, CUDA_MEMSET_NODE_PARAMS, width);
    SAME_FIELD(cu_memset_node, height, CUDA_MEMSET_NODE_PARAMS, height);
    SAME_FIELD(cu_allocation_properties, location_type, CUmemAllocationProp, location.type);
    SAME_FIELD(cu_allocation_properties, location_id, CUmemAllocationProp, location.id);
}

TEST(allocation_nodes)
{
    SAME_FIELD(cu_allocation_node, pool.location_type, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps.location.type);
    SAME_FIELD(cu_allocation_node, pool.location_id, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps.location.id);
    SAME_FIELD(cu_allocation_node, bytes, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
    SAME_FIELD(cu_allocation_node, address, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
    SAME_FIELD(cu_any_node, kind, CUgraphNodeParams, type);
    SAME_FIELD(cu_any_node, allocation.address, CUgraphNodeParams, alloc.dptr);
    SAME_FIELD(cu_any_node, freed, CUgraphNodeParams, free.dptr);
    SAME_FIELD(cu_any_node, launch.arguments, CUgraphNodeParams, kernel.kernelParams);
    SAME_FIELD(cu_any_node, fill.width, CUgraphNodeParams, memset.width);
    SAME_FIELD(cu_any_node, copy, CUgraphNodeParams, memcpy.copyParams);
}

TEST(constants)
{
    assert_int_equal(CU_ERROR_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(CU_POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    assert_int_equal(CU_POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    assert_int_equal(CU_POINTER_POOL, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
    assert_int_equal(CU_POOL_RESERVED, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    assert_int_equal(CU_GRAPH_MEMORY_RESERVED, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
    assert_int_equal(CU_NODE_ALLOCATION, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    assert_int_equal(CU_NODE_FREE, CU_GRAPH_NODE_TYPE_MEM_FREE);
    assert_int_equal(CU_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CU_ERROR_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(NCCL_INTERNAL_ERROR, ncclInternalError);
    assert_int_equal(NCCL_IN_PROGRESS, ncclInProgress);
    assert_int_equal(NCCL_NO_COLOR, NCCL_SPLIT_NOCOLOR);
    assert_int_equal(CU_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
    assert_int_equal(CU_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE);
    assert_int_equal(CU_HOST_MEMORY, CU_MEMORYTYPE_HOST);
    assert_int_equal(CU_ARRAY_MEMORY, CU_MEMORYTYPE_ARRAY);
    assert_int_equal(CU_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
    assert_int_equal(CU_EXTRA_END, CU_LAUNCH_PARAM_END_AS_INT);
    assert_int_equal(CU_EXTRA_BUFFER, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
    assert_int_equal(CU_EXTRA_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
    assert_ptr_equal(CU_LEGACY_STREAM, CU_STREAM_LEGACY);
    assert_ptr_equal(CU_PER_THREAD_STREAM, CU_STREAM_PER_THREAD);
}

TEST(node_kinds)
{
    assert_int_equal(NODE_KERNEL, CU_GRAPH_NODE_TYPE_KERNEL);
    assert_int_equal(NODE_COPY, CU_GRAPH_NODE_TYPE_MEMCPY);
    assert_int_equal(NODE_MEMSET, CU_GRAPH_NODE_TYPE_MEMSET);
    assert_int_equal(NODE_HOST, CU_GRAPH_NODE_TYPE_HOST);
    assert_int_equal(NODE_CHILD, CU_GRAPH_NODE_TYPE_GRAPH);
}

TEST(cublas_and_cudnn)
{
    assert_int_equal(CUBLAS_NOT_INITIALIZED, CUBLAS_STATUS_NOT_INITIALIZED);
    assert_int_equal(CUDNN_NOT_INITIALIZED, CUDNN_STATUS_NOT_INITIALIZED);
    assert_int_equal(PRODUCT_EPILOGUE, CUBLASLT_MATMUL_DESC_EPILOGUE);
    assert_int_equal(PRODUCT_BIAS, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    assert_int_equal(PRODUCT_A_SCALE, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
    assert_int_equal(PRODUCT_B_SCALE, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER);
    assert_int_equal(PRODUCT_D_SCALE, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER);
    assert_int_equal(PRODUCT_D_MAXIMUM, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER);
    assert_int_equal(EPILOGUE_ADDS_BIAS, CUBLASLT_EPILOGUE_BIAS);
    assert_int_equal(PACK_POINTERS, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    assert_int_equal(ATTRIBUTE_OF_POINTERS, CUDNN_TYPE_VOID_PTR);
    assert_int_equal(CU_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
}
