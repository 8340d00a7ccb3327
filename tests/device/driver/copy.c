/* Copies and fills. Those that stay on the device move bytes only when they are small, which keeps big tensors free. */
#include "../data/data.h"
#include "memory.h"
#include "stream.h"

#define LARGEST_REAL_DEVICE_WRITE (64 * KIB)

static CUresult check_range(CUdeviceptr address, size_t size)
{
    if (space_is_device_address(address))
        EXPECT(space_find(address) && space_find(address + size - 1), INVALID_VALUE);
    EXPECT(address, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* A captured copy keeps the memory types that the call implied: cuMemcpyAsync's are UNIFIED, whatever the memory is. */
static CUresult start_copy(const CUDA_MEMCPY3D *copy, CUstream stream, bool *may_return)
{
    CUdeviceptr to = COPY_ADDRESS(copy, dst), from = COPY_ADDRESS(copy, src);
    size_t width = copy->WidthInBytes, height = copy->Height;
    LOCKED();
    TRY(stream_accept(&stream));
    if (!width || !height)
        return CUDA_SUCCESS;
    TRY(check_range(to, copy->dstPitch * (height - 1) + width));
    TRY(check_range(from, copy->srcPitch * (height - 1) + width));
    if (stream->capture)
        return capture_add(stream, copy_node_new(copy));
    if (!space_is_device_address(to) || !space_is_device_address(from) || width * height <= LARGEST_REAL_DEVICE_WRITE)
        for (size_t row = 0; row < height; row++)
            *may_return &= data_copy((void *)(to + row * copy->dstPitch), (void *)(from + row * copy->srcPitch), width);
    timeline_submit(stream);
    /* A copy to pageable memory returns only when it is done. */
    *may_return |= space_find(to) != NULL;
    return space_find(to) ? CUDA_SUCCESS : timeline_wait(stream->context, stream->busy_until);
}

static CUresult copy_rows(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    bool may_return = true;
    TRY(start_copy(copy, stream, &may_return));
    return may_return ? CUDA_SUCCESS : stream_finish(stream);
}

#define ON_HOST(side, pointer) .side##MemoryType = CU_MEMORYTYPE_HOST, .side##Host = pointer
#define ON_DEVICE(side, address) .side##MemoryType = CU_MEMORYTYPE_DEVICE, .side##Device = address
#define ANYWHERE(side, address) .side##MemoryType = CU_MEMORYTYPE_UNIFIED, .side##Device = address
#define ROW(size, ...) (&(CUDA_MEMCPY3D){__VA_ARGS__, .WidthInBytes = size, .Height = 1, .Depth = 1})

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_rows(ROW(size, ANYWHERE(dst, to), ANYWHERE(src, from)), stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return copy_rows(ROW(size, ON_DEVICE(dst, to), ON_HOST(src, from)), stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_rows(ROW(size, ON_HOST(dst, to), ON_DEVICE(src, from)), stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_rows(ROW(size, ON_DEVICE(dst, to), ON_DEVICE(src, from)), stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream)
{
    return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
#define SAME(field) .field = copy->field
#define SAME_SIDE(side) \
    SAME(side##MemoryType), SAME(side##Host), SAME(side##Device), SAME(side##XInBytes), SAME(side##Y), SAME(side##Pitch)
    return copy_rows(&(CUDA_MEMCPY3D){SAME_SIDE(src), SAME_SIDE(dst), SAME(WidthInBytes), SAME(Height), .Depth = 1},
                     stream);
}

static CUresult fill(CUdeviceptr to, unsigned value, unsigned element_size, size_t count, CUstream stream)
{
    LOCKED();
    TRY(stream_accept(&stream));
    if (!count)
        return CUDA_SUCCESS;
    EXPECT(space_find(to) && space_find(to + count * element_size - 1) && to % element_size == 0, INVALID_VALUE);
    if (stream->capture) {
        CUDA_MEMSET_NODE_PARAMS parameters = {
            .dst = to, .value = value, .elementSize = element_size, .width = count, .height = 1};
        return capture_add(stream, fill_node_new(&parameters));
    }
    if (count * element_size <= LARGEST_REAL_DEVICE_WRITE)
        for (size_t i = 0; i < count; i++)
            memcpy((void *)(to + i * element_size), &value, element_size);
    timeline_submit(stream);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return fill(to, value, sizeof value, count, stream);
}
