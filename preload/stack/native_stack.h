/* Native stacks, kept as offsets into modules. The analyzer turns them into names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_NATIVE_FRAMES = 64 };

struct native_stack {
    int count;
    void *addresses[MAX_NATIVE_FRAMES]; /* innermost first */
    struct native_module {
        const char *path; /* NULL: leave the frame out */
        uintptr_t bias;
        const uint8_t *build_id;
        size_t build_id_size;
    } modules[MAX_NATIVE_FRAMES];
};

void native_stack_prepare(void);
void native_stack_read(struct native_stack *stack);
/* Finds the modules, and cuts the stack off where it enters the one that holds `boundary`, if that is not NULL. */
void native_stack_locate(struct native_stack *stack, const void *boundary);
/* Once it is located. */
bool native_stack_passes_through(const struct native_stack *stack, const char *library);
/* Needs the recorder's lock. */
uint32_t native_stack_intern(const struct native_stack *stack, uint32_t caller);
