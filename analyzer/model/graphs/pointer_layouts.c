/* From the sources of PyTorch 2.11 and FlashAttention 2. A layout is taken only if the parameter's size fits it. */
#include "pointer_layouts.h"

#include <stdio.h>

enum { WORD = 8 };

static void add(pointer_runs *runs, uint64_t first, uint64_t count, enum access access)
{
    PUSH(runs, (struct pointer_run){first, count, access, ALL_IN_USE});
}

static unsigned number_after(const char *text, const char *start)
{
    const char *at = strstr(text, start);
    return at ? (unsigned)strtoul(at + strlen(start), NULL, 10) : 0;
}

/* A TensorIterator's results come before its inputs. */
static void add_iterator(pointer_runs *runs, const char *kernel, uint64_t first, uint64_t count)
{
    uint64_t results = MIN(number_after(kernel, "for_multi_outputsILi") ?: 1, count);
    add(runs, first, results, ACCESS_WRITE);
    add(runs, first + WORD * results, count - results, ACCESS_READ);
}

/* The closure holds the sizes of 25 dimensions, each tensor's strides in them, the pointers, and the operation. */
static void add_strided_closure(pointer_runs *runs, const char *kernel, uint64_t size)
{
    enum { SIZES = 304, STRIDES = 100, LARGEST_OPERATION = 48, MOST_TENSORS = 8 };
    for (uint64_t count = 1; count <= MOST_TENSORS; count++) {
        uint64_t first = (SIZES + STRIDES * count + WORD - 1) / WORD * WORD;
        if (size - (first + WORD * count) <= LARGEST_OPERATION)
            add_iterator(runs, kernel, first, count);
    }
}

/* A foreach operation's last three template arguments are its lists, how many it reads, and which it writes. */
static enum access access_to_list(const char *kernel, unsigned lists, unsigned list)
{
    unsigned read, written;
    int end = 0;
    if (strstr(kernel, "Fused"))
        return list == 1 ? ACCESS_READ : ACCESS_UPDATE; /* the second holds the gradients */
    const char *at = kernel, *start = format("Li%uELi", lists);
    /* NOLINTNEXTLINE(cert-err34-c): a number that does not fit matches no list */
    while ((at = strstr(at + 1, start)) && (sscanf(at + strlen(start), "%uELi%uEE%n", &read, &written, &end), !end)) {
    }
    if (!at)
        return ACCESS_UNKNOWN;
    if (list != written || strstr(kernel, "LpNormFunctor") || strstr(kernel, "LpMaxFunctor"))
        return ACCESS_READ;
    return list < read && !strstr(kernel, "ZeroFunctor") ? ACCESS_UPDATE : ACCESS_WRITE;
}

static void add_lists(pointer_runs *runs, const char *kernel, const char *type, uint64_t size)
{
    enum { BLOCK_TABLES = 1600, LARGEST_SCALAR = 8 };
    static const uint64_t plain[] = {110, 64, 48, 36, 30}, with_scalars[] = {96, 64, 48, 36, 30};
    bool has_scalars = strstr(type, "ScalarList"), has_steps = strstr(type, "FusedOptimizer");
    unsigned lists = has_scalars ? number_after(strrchr(type, ',') ?: "", ", ") : number_after(type, "Metadata<");
    if (lists < 1 || lists > COUNT_OF(plain) || strstr(type, "complex<double>"))
        return;
    uint64_t slots = (has_scalars ? with_scalars : plain)[lists - 1], steps = has_steps ? with_scalars[lists - 1] : 0;
    uint64_t rest = size - (WORD * (slots * (lists + 1) + steps) + BLOCK_TABLES);
    if (has_scalars ? rest > LARGEST_SCALAR * slots : rest != WORD)
        return;
    for (unsigned list = 0; list < lists; list++)
        PUSH(runs,
             (struct pointer_run){WORD * slots * list, slots, access_to_list(kernel, lists, list), UP_TO_LIST_LENGTH});
    PUSH(runs, (struct pointer_run){WORD * slots * (lists + 1), steps, ACCESS_READ, UP_TO_LIST_LENGTH});
}

/* They are zeroed before they are filled in. The strides among the pointers never look like addresses. */
static void add_flash_parameters(pointer_runs *runs, uint64_t size, bool is_backward)
{
    enum { RESULTS = 112, SEQUENCES = 224, SHORTEST = 360, OF_BACKWARD = 176 };
    if (size < SHORTEST + (is_backward ? OF_BACKWARD : 0))
        return;
    add(runs, 0, 3, ACCESS_READ);
    add(runs, RESULTS, 8, is_backward ? ACCESS_READ : ACCESS_WRITE);
    add(runs, SEQUENCES, (SHORTEST - SEQUENCES) / WORD, ACCESS_READ);
    if (is_backward) {
        add(runs, size - OF_BACKWARD, 1, ACCESS_READ);
        add(runs, size - OF_BACKWARD + WORD, 6, ACCESS_WRITE);
    }
}

static void add_efficient_attention(pointer_runs *runs, bool is_backward)
{
    add(runs, 0, 7, ACCESS_READ);
    add(runs, 64, is_backward ? 2 : 3, is_backward ? ACCESS_READ : ACCESS_WRITE);
    if (is_backward)
        add(runs, 80, 5, ACCESS_WRITE);
}

static void add_struct_of_aten(pointer_runs *runs, const char *kernel, const char *type, uint64_t size)
{
    enum { AFTER_REDUCED = 64, SMALLEST_REDUCTION = 1024 };
    if (strstr(kernel, "multi_tensor_apply_kernel") && strstr(type, "TensorList") && strstr(type, "Metadata<")) {
        add_lists(runs, kernel, type, size);
    } else if (strstr(kernel, "18elementwise_kernelI") && strstr(type, "gpu_kernel_impl")) {
        add_strided_closure(runs, kernel, size);
    } else if (starts_with(type, "at::native::ReduceOp<") && size >= SMALLEST_REDUCTION) {
        add(runs, size - AFTER_REDUCED, 1, ACCESS_READ);
        add(runs, size - AFTER_REDUCED + WORD, 2, ACCESS_WRITE);
    } else if (starts_with(type, "at::cuda::detail::TensorInfo<")) {
        add(runs, 0, 1, strstr(type, " const,") ? ACCESS_READ : ACCESS_UNKNOWN);
    } else if (strstr(type, "::GenericPackedTensorAccessor<") && !strchr(type, '{')) {
        add(runs, 0, 1, ACCESS_UNKNOWN);
    } else if (strstr(type, "::CatArrInputTensorMetadata<")) {
        const char *batch = strstr(type, "int, ");
        PUSH(runs,
             (struct pointer_run){0, MIN(number_after(batch ?: "", ", "), size / WORD), ACCESS_READ, UP_TO_GRID_Y});
    } else if (ends_with(type, "::TensorListAddresses") && strstr(kernel, "_cleanup")) {
        PUSH(runs, (struct pointer_run){0, size / WORD, ACCESS_WRITE, UP_TO_GRID_X});
    }
}

pointer_runs pointers_in(const char *kernel, const char *type, uint64_t size)
{
    pointer_runs runs = {0};
    bool is_array = (starts_with(type, "std::array<") || starts_with(type, "at::detail::Array<")) && strstr(type, "*,");
    if (ends_with(type, "*") || ends_with(type, "* restrict"))
        add(&runs, 0, 1,
            ends_with(type, " const*") || ends_with(type, " const* restrict") ? ACCESS_READ : ACCESS_UNKNOWN);
    else if (is_array && strstr(kernel, "elementwise_kernel"))
        add_iterator(&runs, kernel, 0, size / WORD);
    else if (is_array)
        add(&runs, 0, size / WORD, ACCESS_UNKNOWN);
    else if (ends_with(type, "Flash_fwd_params") || ends_with(type, "Flash_bwd_params"))
        add_flash_parameters(&runs, size, ends_with(type, "Flash_bwd_params"));
    else if (starts_with(type, "PyTorchMemEffAttention::Attention") && ends_with(type, "::Params"))
        add_efficient_attention(&runs, strstr(type, "AttentionBackwardKernel"));
    else if (starts_with(kernel, "_ZN2at"))
        add_struct_of_aten(&runs, kernel, type, size);
    return runs;
}
