#include "operands.h"

#include <stdlib.h>
#include <string.h>

THREAD_LOCAL const struct operands *operands_of_call;

void operands_add(struct operands *operands, const void *pointer, enum access access, const char *name)
{
    if (pointer && operands->count < MOST_OPERANDS)
        operands->items[operands->count++] = (struct operand){(uintptr_t)pointer, access, name};
}

struct operands *operands_copy(const struct operands *operands)
{
    size_t size = offsetof(struct operands, items) + operands->count * sizeof *operands->items;
    void *copy = malloc(size);
    return copy ? memcpy(copy, operands, size) : NULL;
}
