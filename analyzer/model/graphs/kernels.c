#include "kernels.h"

#include "model/code/demangle.h"

static const char *const shape_dependent_names[] = {"gemm",  "gemv",   "Gemm", "nvjet",      "cutlass", "cublas",
                                                    "cudnn", "splitK", "xmma", "dot_kernel", NULL};
static const char *const number_types[] = {"int",       "unsigned int", "long",   "unsigned long",
                                           "long long", "float",        "double", "unsigned long long"};

static int type_of(const char *type)
{
    bool pointer_array =
        (starts_with(type, "std::array<") || starts_with(type, "at::detail::Array<")) && strstr(type, "*,");
    if (ends_with(type, "*") || ends_with(type, "* restrict") || pointer_array)
        return PARAMETER_POINTERS;
    for (size_t i = 0; i < COUNT_OF(number_types); i++)
        if (!strcmp(type, number_types[i]))
            return PARAMETER_NUMBER;
    return PARAMETER_STRUCT;
}

struct kernel *kernel_create(const char *name, bool parameters_known)
{
    struct kernel *kernel = keep(sizeof *kernel);
    *kernel = (struct kernel){.name = name,
                              .short_name = *name ? shorten_name(name) : "an unnamed kernel",
                              .name_hash = hash_string(name),
                              .parameters_known = parameters_known,
                              .chosen_by_shape = contains_any(name, shape_dependent_names)};
    string_list types = parameter_types(name);
    FOR_EACH(type, &types) {
        PUSH(&kernel->declared, (struct parameter){.type = type_of(*type)});
    }
    RELEASE(&types);
    return kernel;
}

void kernel_add_parameter(struct kernel *kernel, uint64_t offset, uint64_t size)
{
    size_t index = kernel->parameters.count;
    int type = index < kernel->declared.count ? kernel->declared.items[index].type : PARAMETER_UNKNOWN;
    PUSH(&kernel->parameters, (struct parameter){offset, size, type});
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

enum trust kernel_trust_at(const struct kernel *kernel, uint64_t offset)
{
    const struct parameter *parameter = parameter_at(kernel, offset);
    if (!parameter || parameter->type == PARAMETER_NUMBER)
        return TRUST_NONE;
    if (parameter->type == PARAMETER_POINTERS || (parameter->type == PARAMETER_UNKNOWN && parameter->size == 8))
        return TRUST_CERTAIN;
    /* CuPy passes an array as its address, followed by its size, shape and strides. */
    if (starts_with(kernel->name, "cupy_"))
        return offset == parameter->offset ? TRUST_CERTAIN : TRUST_NONE;
    return starts_with(kernel->name, "_ZN2at") ? TRUST_NONE : TRUST_LIKELY;
}

bool kernel_is_checkable(const struct kernel *kernel)
{
    FOR_EACH(parameter, &kernel->parameters) {
        if (kernel_trust_at(kernel, parameter->offset) == TRUST_CERTAIN)
            return true;
    }
    return false;
}

bool kernel_has_number_at(const struct kernel *kernel, uint64_t offset)
{
    const struct parameter *parameter = parameter_at(kernel, offset);
    return parameter && (parameter->type == PARAMETER_NUMBER || parameter->type == PARAMETER_UNKNOWN);
}
