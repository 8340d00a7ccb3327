/* The variables of Python's frames, read from their slots: f_locals would copy them, and so keep tensors alive. */
#pragma once

#include "python_stack.h"

#include <stddef.h>

struct named_size {
    const char *name; /* NULL if there is none */
    uint32_t value;
};

/* After python_stack_prepare. */
void python_locals_prepare(void);

typedef void python_variable_visitor(const char *name, const uintptr_t *place, void *state);
void python_visit_variables(struct python_frame frame, python_variable_visitor *visit, void *state);
/* NULL if it has none. */
const char *python_variable_value(const uintptr_t *place);
/* Of one of the `cells` in the closure of a function with this code. */
const char *python_closure_name(const char *code, size_t index, size_t cells);

/* The `self` of each method on the calling thread's stack, from the innermost out, until `visit` gives false. */
void python_visit_receivers(bool (*visit)(const char *object, void *state), void *state);

/* The size that a graph is captured for. Looks in the calling thread's frames for a positive int with one of a few
 * usual names. It reads no other variable. */
struct named_size python_size_in_scope(void);
