/* Reads just enough of PTX to know each kernel's parameters, and which words of them it loads. */
#include "../driver/kernel.h"

#define SPACE " \t\r\n"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%"

/* Whether the register that `operands` starts with is later used as in `[%a]` or `[%a+8]`. Code with a predicate or a
 * branch may test a pointer first, so nothing is certain of it. */
static bool is_dereferenced(const char *operands, const char *body)
{
    const char *name = operands + strspn(operands, SPACE);
    size_t length = strspn(name, IDENTIFIER);
    if (strchr(body, '@') || strstr(body, "bra"))
        return false;
    for (const char *at = name; (at = strchr(at, '[')); at++)
        if (strspn(at + 1, IDENTIFIER) == length && strncmp(at + 1, name, length) == 0)
            return true;
    return false;
}

/* A struct's word counts as a pointer if the kernel has a line like `ld.param.u64 %a, [name+16]`. */
static void find_loaded_words(KernelCode *code, Parameter parameter, const char *name, const char *body)
{
    static const char load[] = "ld.param.";
    size_t length = strspn(name, IDENTIFIER);
    for (const char *at = body; (at = strstr(at, load));) {
        at += strlen(load);
        const char *operand = strchr(at, '[');
        if (!operand || strncmp(at + 1, "64", 2) != 0)
            continue;
        operand++;
        if (strspn(operand, IDENTIFIER) != length || strncmp(operand, name, length) != 0)
            continue;
        size_t offset = strtoul(operand + length, NULL, 0);
        if (offset + sizeof(CUdeviceptr) > parameter.size)
            continue;
        if (parameter.size != sizeof(CUdeviceptr))
            APPEND(code->pointer_offsets, code->pointer_count, parameter.offset + offset);
        if (is_dereferenced(at + strlen("u64"), body))
            APPEND(code->certain_offsets, code->certain_count, parameter.offset + offset);
    }
}

/* Reads a declaration like `.param .u64 .ptr .align 4 name` or `.param .align 8 .b8 name[24]`. */
static CUresult read_parameter(KernelCode *code, char *declaration, const char *body)
{
    size_t element = 0, alignment = 0;
    const char *name = NULL;
    char *rest;
    for (char *word = strtok_r(declaration, SPACE, &rest); word; word = strtok_r(NULL, SPACE, &rest)) {
        if (strcmp(word, ".align") == 0) {
            size_t value = strtoul(rest, &rest, 10);
            alignment = element ? alignment : value; /* after the type, it is that of the memory pointed to */
        } else if (word[0] == '.' && word[1] && word[2] >= '1' && word[2] <= '9') {
            element = strtoul(word + 2, NULL, 10) / 8;
        } else if (word[0] != '.') {
            name = word;
        }
    }
    if (!name && !element)
        return CUDA_SUCCESS;
    EXPECT(name && element, INVALID_PTX);
    const char *bracket = strchr(name, '[');
    Parameter parameter = {round_up(kernel_argument_size(code), alignment ? alignment : element),
                           element * (bracket ? strtoul(bracket + 1, NULL, 10) : 1)};
    APPEND(code->parameters, code->parameter_count, parameter);
    if (parameter.size == sizeof(CUdeviceptr))
        APPEND(code->pointer_offsets, code->pointer_count, parameter.offset);
    find_loaded_words(code, parameter, name, body);
    return CUDA_SUCCESS;
}

static CUresult read_entry(CUmodule module, char *text)
{
    text += strspn(text, SPACE);
    size_t length = strspn(text, IDENTIFIER);
    EXPECT(length, INVALID_PTX);
    KernelCode *code = module_add_kernel(module, text, length);
    text += length + strspn(text + length, SPACE);
    if (*text != '(')
        return CUDA_SUCCESS;
    char *body = strchr(text, ')'), *rest;
    EXPECT(body, INVALID_PTX);
    *body++ = '\0';
    for (char *item = strtok_r(text + 1, ",", &rest); item; item = strtok_r(NULL, ",", &rest))
        TRY(read_parameter(code, item, body));
    return CUDA_SUCCESS;
}

CUresult ptx_read(CUmodule module, const char *text)
{
    static const char keyword[] = ".entry";
    EXPECT(strstr(text, ".version"), INVALID_IMAGE);
    for (const char *entry = strstr(text, keyword); entry;) {
        const char *start = entry + strlen(keyword);
        entry = strstr(start, keyword);
        char *copy = must_exist(strndup(start, entry ? (size_t)(entry - start) : strlen(start)));
        CUresult result = read_entry(module, copy);
        free(copy);
        TRY(result);
    }
    return CUDA_SUCCESS;
}
