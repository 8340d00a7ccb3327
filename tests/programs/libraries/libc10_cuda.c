/* Stands in for PyTorch's allocator, which is known by the name of its library. */
#include <cuda.h>

int allocate_segment(CUdeviceptr *segment, int size)
{
    return cuMemAlloc(segment, size);
}
