/* Finds the real functions behind the wrappers, and hands out wrappers to those who look functions up. */
#pragma once

#include <stdbool.h>

enum library { LIBRARY_DRIVER, LIBRARY_NCCL, LIBRARY_C10, LIBRARY_COUNT };

/* Look-ups of the shim's own. They never answer with one of its wrappers, and leave no dlerror behind. */
void *find_in(void *handle, const char *name);
void *find_next(const char *name);
/* Searches the caller's own dependencies, which finds a library that a wheel has renamed. */
void *find_beside(const void *caller, const char *name);
/* Finds the function also in a library that was loaded locally. `caller` may be NULL. */
void *find_real(enum library library, const char *name, const void *caller);
bool library_is_loaded(enum library library);

/* Swaps an answer of cuGetProcAddress for our wrapper of it. */
void wrap_entry_point(const char *name, void **function);
