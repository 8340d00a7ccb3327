/* Finds the real functions behind the wrappers. */
#pragma once

#include <stdbool.h>

enum library { LIBRARY_DRIVER, LIBRARY_NCCL, LIBRARY_C10, LIBRARY_C10_CUDA, LIBRARY_TORCH_PYTHON, LIBRARY_COUNT };

/* Look-ups of the shim's own. They never answer with one of its wrappers, and leave no dlerror behind. */
void *find_in(void *handle, const char *name);
void *find_next(const char *name);
/* Searches the caller's own dependencies, which finds a library that a wheel has renamed. */
void *find_beside(const void *caller, const char *name);
/* Finds the function also in a library that was loaded locally. `caller` may be NULL. */
void *find_real(enum library library, const char *name, const void *caller);
bool library_is_loaded(enum library library);

typedef void *(*dlsym_type)(void *, const char *);

/* Neither locks nor allocates. The second is the next preload's hook of dlsym if there is one, and else libc's. */
dlsym_type libc_dlsym(void);
dlsym_type next_dlsym(void);
/* Whether the address is in the shim's code. */
bool is_ours(const void *address);
/* The loaded object that holds the address, or NULL. */
const struct link_map *object_at(const void *address);
