#include "driver.h"

typedef struct FreeHandle {
    HandleKind kind;
    struct FreeHandle *next;
} FreeHandle;

static FreeHandle *free_handles[HANDLE_KINDS];

void *handle_new(HandleKind kind, size_t size)
{
    FreeHandle *handle = free_handles[kind];
    if (handle) {
        free_handles[kind] = handle->next;
        memset(handle, 0, size);
    } else {
        handle = zeroed(size < sizeof *handle ? sizeof *handle : size);
    }
    handle->kind = kind;
    return handle;
}

void handle_free(void *object)
{
    HandleKind kind = *(HandleKind *)object;
    FreeHandle freed = {HANDLE_FREE, free_handles[kind]};
    free_handles[kind] = memcpy(object, &freed, sizeof freed);
}
