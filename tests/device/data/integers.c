/* The few kernels that write a result, because the host takes it for a size.
 *
 * broadcast_object_list adds up the sizes that it receives, so two of ATen's kernels for int64 compute when they read
 * what a broadcast brought. Their layouts are those of Reduce.cuh and CUDALoops.cuh. */
#include "data.h"

typedef struct {
    int64_t functor, identity;
    int element_size, inputs, outputs;
} ReductionHead;

typedef struct {
    char *from, *to[2], *buffers[3];
    int64_t first_index, flags;
} ReductionTail;

static void sum(const Work *work)
{
    uint64_t total = 0;
    for (size_t i = 0; i < work->from_size / sizeof total; i++)
        total += ((const uint64_t *)work->from)[i];
    *(uint64_t *)work->to = total;
}

static void add(const Work *work)
{
    *(uint64_t *)work->to = *(const uint64_t *)work->from + work->operand;
}

static void run_sum(const KernelCode *code, void **arguments)
{
    const ReductionHead *head = arguments[0];
    const ReductionTail *tail = (const ReductionTail *)((char *)arguments[0] + code->parameters[0].size) - 1;
    size_t size = head->inputs * sizeof(int64_t);
    if (head->outputs == 1 && data_was_received(tail->from) && data_was_received(tail->from + size - 1))
        data_run((Work){sum, tail->to[0], tail->from, sizeof(int64_t), size, 0});
}

static void run_add(const KernelCode *code, void **arguments)
{
    const int64_t *other_and_factor = arguments[1];
    char *const *tensors = arguments[2];
    if (*(int *)arguments[0] == 1 && data_was_received(tensors[1]))
        data_run((Work){add, tensors[0], tensors[1], sizeof(int64_t), sizeof(int64_t),
                        other_and_factor[0] * other_and_factor[1]});
}

/* nonzero, which printing a tensor calls, counts with CUB. A count of rubbish would ask for gigabytes. */
static void count_nothing(const KernelCode *code, void **arguments)
{
    static const int none = 0;
    if (code->parameter_count > 1 && code->parameters[1].size == sizeof(int *))
        data_copy(*(int **)arguments[1], &none, sizeof none);
}

void choose_arithmetic(KernelCode *code)
{
    if (strstr(code->name, "DeviceReduceSingleTileKernel"))
        code->compute = count_nothing;
    else if (strstr(code->name, "reduce_kernel") && strstr(code->name, "sum_functorIlllE"))
        code->compute = run_sum;
    else if (strstr(code->name, "CUDAFunctorOnSelf_addIlE") &&
             (strstr(code->name, "vectorized_elementwise_kernel") || strstr(code->name, "unrolled_elementwise_kernel")))
        code->compute = run_add;
}
