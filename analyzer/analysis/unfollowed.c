#include "unfollowed.h"

/* Collectives that are kernels like any other, by a part of the kernel's name. */
static const struct {
    const char *whose;
    const char *kernels[8];
} foreign_collectives[] = {
    {"PyTorch's symmetric memory",
     {"shot_all_reduce_kernel", "multimem_all_", "multimem_one_shot_", "multimem_reduce_", "symmetric_memory"}},
    {"NVSHMEM", {"nvshmem"}},
    {"vLLM's or SGLang's custom all-reduce", {"cross_device_reduce_"}},
    {"TensorRT-LLM's or FlashInfer's all-reduce", {"ShotAllReduceKernel", "allreduce_fusion_kernel"}},
    {"DeepEP", {"deep_ep"}},
};

static const char *joined(const char *list, const char *separator, const char *item)
{
    return list ? format("%s%s%s", list, separator, item) : item;
}

const char *describe_unfollowed_calls(const struct process *process)
{
    const char *calls = NULL;
    FOR_EACH(property, &process->properties) {
        if (starts_with(property->key, TRACE_UNFOLLOWED_PREFIX))
            calls = joined(calls, ", ", property->key + strlen(TRACE_UNFOLLOWED_PREFIX));
    }
    return calls ? format("it called %s, whose work graphwatch does not follow", calls) : NULL;
}

const char *describe_foreign_collectives(const struct process *process)
{
    const char *list = NULL;
    for (size_t row = 0; row < COUNT_OF(foreign_collectives); row++) {
        bool ran = false;
        FOR_EACH(name, &process->kernel_names) {
            ran = ran || contains_any(string_of(&process->symbols, *name), foreign_collectives[row].kernels);
        }
        list = ran ? joined(list, " and ", foreign_collectives[row].whose) : list;
    }
    return list ? format("collectives of %s ran. They bypass NCCL, so hangs and mismatches in them cannot be checked",
                         list)
                : NULL;
}

const char *describe_full_tables(const struct process *process)
{
    static const struct {
        const char *key, *loss;
    } tables[] = {{TRACE_FULL_PREFIX "generated_names", "later generated code has no name"},
                  {TRACE_FULL_PREFIX "names", "later files, functions and kernels have no name"},
                  {TRACE_FULL_PREFIX "whole_stacks", "later stacks lack their middle"},
                  {TRACE_FULL_PREFIX "stacks", "the latest stacks are unknown"}};
    const char *losses = NULL;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        losses = process_property(process, tables[i].key) ? joined(losses, ", and ", tables[i].loss) : losses;
    return losses ? format("it filled the shim's tables, so %s. A finding may give a caller's line", losses) : NULL;
}
