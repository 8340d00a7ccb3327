/* Kernels, and how far an address among their arguments can be trusted. */
#pragma once

#include "read/records.h"

enum trust {
    TRUST_NONE,    /* in one of ATen's structs, whose unused slots hold whatever was there before */
    TRUST_LIKELY,  /* in a library's struct, whose layout is unknown */
    TRUST_CERTAIN, /* a pointer parameter, an array of pointers, a copy or a memset */
};

struct parameter {
    uint64_t offset, size;
    enum { PARAMETER_UNKNOWN, PARAMETER_POINTERS, PARAMETER_NUMBER, PARAMETER_STRUCT } type;
};

struct kernel {
    const char *name, *short_name;
    uint64_t name_hash;
    bool parameters_known;
    bool chosen_by_shape; /* cuBLAS and cuDNN pick other kernels when sizes change */
    VECTOR(struct parameter) parameters;
    VECTOR(struct parameter) declared; /* the types in its mangled name, if it has one */
};

struct kernel *kernel_create(const char *name, bool parameters_known);
void kernel_add_parameter(struct kernel *kernel, uint64_t offset, uint64_t size);
/* The index of the parameter that covers this offset, or -1. */
int kernel_parameter_at(const struct kernel *kernel, uint64_t offset);
enum trust kernel_trust_at(const struct kernel *kernel, uint64_t offset);
/* Whether any of its addresses is one that can prove an error. */
bool kernel_is_checkable(const struct kernel *kernel);
/* Whether a value at this offset means something, and is not the padding of a small struct. */
bool kernel_has_number_at(const struct kernel *kernel, uint64_t offset);
