#include "kernels.h"

#include "model/code/demangle.h"

static const char *const shape_dependent_names[] = {"gemm",  "gemv",   "Gemm", "nvjet",      "cutlass", "cublas",
                                                    "cudnn", "splitK", "xmma", "dot_kernel", NULL};
static const char *const filling_names[] = {"FillFunctor", "ZeroFunctor", "copy_kernel_cuda", NULL};
static const char *const number_types[] = {"int",       "unsigned int", "long",   "unsigned long",
                                           "long long", "float",        "double", "unsigned long long"};

static int type_of(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(number_types); i++)
        if (!strcmp(type, number_types[i]))
            return PARAMETER_NUMBER;
    return PARAMETER_OTHER;
}

struct kernel *kernel_create(const char *name, bool parameters_known)
{
    struct kernel *kernel = keep(sizeof *kernel);
    *kernel = (struct kernel){.name = name,
                              .short_name = *name ? shorten_name(name) : "an unnamed kernel",
                              .name_hash = hash_string(name),
                              .parameters_known = parameters_known,
                              .chosen_by_shape = contains_any(name, shape_dependent_names),
                              .fills = contains_any(name, filling_names),
                              .declared = parameter_types(name)};
    return kernel;
}

void kernel_add_parameter(struct kernel *kernel, uint64_t offset, uint64_t size)
{
    size_t index = kernel->parameters.count;
    struct parameter parameter = {offset, size, .type = PARAMETER_UNKNOWN};
    if (index < kernel->declared.count) {
        parameter.type = type_of(kernel->declared.items[index]);
        parameter.pointers = pointers_in(kernel->name, kernel->declared.items[index], size);
    }
    /* CuPy passes an array as its address, followed by its size, shape and strides. */
    if (parameter.type == PARAMETER_UNKNOWN && (size == sizeof(uint64_t) || starts_with(kernel->name, "cupy_")))
        PUSH(&parameter.pointers, (struct pointer_run){.count = 1});
    PUSH(&kernel->parameters, parameter);
}

static int around_offset(const void *offset_pointer, const void *parameter_pointer)
{
    uint64_t offset = *(const uint64_t *)offset_pointer;
    const struct parameter *parameter = parameter_pointer;
    return offset < parameter->offset ? -1 : offset - parameter->offset >= parameter->size;
}

static const struct parameter *parameter_at(const struct kernel *kernel, uint64_t offset)
{
    if (!kernel || !kernel->parameters.count)
        return NULL;
    return bsearch(&offset, kernel->parameters.items, kernel->parameters.count, sizeof(struct parameter),
                   around_offset);
}

int kernel_parameter_at(const struct kernel *kernel, uint64_t offset)
{
    const struct parameter *parameter = parameter_at(kernel, offset);
    return parameter ? (int)(parameter - kernel->parameters.items) : -1;
}

struct use kernel_use_at(const struct kernel *kernel, const struct record_node *launch, uint64_t offset)
{
    const struct parameter *parameter = parameter_at(kernel, offset);
    if (!parameter || parameter->type == PARAMETER_NUMBER)
        return (struct use){TRUST_NONE, ACCESS_UNKNOWN};
    const uint64_t in_use[] = {UINT64_MAX, launch->grid_x, launch->grid_y, launch->list_length};
    FOR_EACH(run, &parameter->pointers) {
        if ((offset - parameter->offset - run->first) / sizeof(uint64_t) < MIN(run->count, in_use[run->in_use]))
            return (struct use){TRUST_CERTAIN, run->access};
    }
    bool has_rubbish = starts_with(kernel->name, "_ZN2at") || starts_with(kernel->name, "cupy_");
    return (struct use){has_rubbish ? TRUST_NONE : TRUST_LIKELY, ACCESS_UNKNOWN};
}

bool kernel_is_checkable(const struct kernel *kernel)
{
    FOR_EACH(parameter, &kernel->parameters) {
        FOR_EACH(run, &parameter->pointers) {
            if (run->in_use != UP_TO_LIST_LENGTH || kernel->has_list_length)
                return true;
        }
    }
    return kernel->has_operands;
}

bool kernel_has_number_at(const struct kernel *kernel, uint64_t offset)
{
    const struct parameter *parameter = parameter_at(kernel, offset);
    return parameter && (parameter->type == PARAMETER_NUMBER || parameter->type == PARAMETER_UNKNOWN);
}
