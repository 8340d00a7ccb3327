/* conda-forge's compiler comes with libiberty.a, but not with its header. This is the part that the analyzer uses. */
#pragma once

#include <stddef.h>

enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_RET_DROP = 1 << 6, DMGL_NO_RECURSE_LIMIT = 1 << 18 };

int cplus_demangle_v3_callback(const char *mangled, int options, void (*take)(const char *, size_t, void *),
                               void *state);
