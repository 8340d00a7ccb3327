/* Stands in for PyTorch's libc10, for programs that need more tensor events, or more exact ones, than it would give. */
#include "c10.h"

void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved, struct torch_device device)
{
    (void)address, (void)size, (void)allocated, (void)reserved, (void)device;
}
