/* The size that a graph is captured for, which only the program's own variables tell. */
#pragma once

#include <stdint.h>

struct named_size {
    const char *name; /* NULL if there is none */
    uint32_t value;
};

void python_locals_prepare(int minor_version);
/* Looks in the calling thread's frames for a positive int with one of a few usual names. It reads no other variable. */
struct named_size python_size_in_scope(void);
