/* Kernels, and how far an address among their arguments can be trusted. */
#pragma once

#include "pointer_layouts.h"
#include "read/records.h"

enum trust {
    TRUST_NONE,    /* in one of ATen's structs, whose unused slots hold whatever was there before */
    TRUST_LIKELY,  /* in a library's struct, whose layout is unknown */
    TRUST_CERTAIN, /* a pointer in a layout that is known, a library call's operand, a copy or a memset */
};

struct use {
    enum trust trust;
    enum access access;
};

struct parameter {
    uint64_t offset, size;
    enum { PARAMETER_UNKNOWN, PARAMETER_NUMBER, PARAMETER_OTHER } type;
    pointer_runs pointers;
};

struct kernel {
    const char *name, *short_name;
    uint64_t name_hash;
    bool parameters_known;
    bool chosen_by_shape;               /* cuBLAS and cuDNN pick other kernels when sizes change */
    bool fills;                         /* it writes a constant or a copy */
    bool has_operands, has_list_length; /* in some graph */
    VECTOR(struct parameter) parameters;
    string_list declared; /* the types in its mangled name, if it has one */
};

struct kernel *kernel_create(const char *name, bool parameters_known);
void kernel_add_parameter(struct kernel *kernel, uint64_t offset, uint64_t size);
/* The index of the parameter that covers this offset, or -1. */
int kernel_parameter_at(const struct kernel *kernel, uint64_t offset);
struct use kernel_use_at(const struct kernel *kernel, const struct record_node *launch, uint64_t offset);
/* Whether any of its addresses is one that can prove an error. */
bool kernel_is_checkable(const struct kernel *kernel);
/* Whether a value at this offset means something, and is not the padding of a small struct. */
bool kernel_has_number_at(const struct kernel *kernel, uint64_t offset);
