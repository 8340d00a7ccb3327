/* The dlsym router runs before constructors, and inside sanitizers' start-up: for names that are not ours it must
 * neither allocate nor lock. */
#include "cupti/cupti_claims.h"
#include "cupti/gpu_time.h"
#include "library_calls.h"
#include "missed_calls.h"
#include "nvtx/nvtx_attach.h"
#include "wrappers.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static enum hook_id hook_named(const char *name)
{
    if (!name || !((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c')))
        return HOOK_COUNT;
    enum hook_id id = 0;
    while (id < HOOK_COUNT && strcmp(hooks[id].name, name) != 0)
        id++;
    return id;
}

/* A probe of the global scope must not succeed merely because the shim exports the name. */
static void *answer_global_lookup(const char *name, void *wrapper, const void *caller)
{
    if (caller && find_beside(caller, name))
        return wrapper;
    void *volatile function = libc_dlsym()(RTLD_NEXT, name); /* volatile: a tail call would move NEXT */
    return function ? wrapper : NULL;
}

/* Who looks one of these up in CUPTI is about to call it, and not through the shim. */
static void *answer_cupti_lookup(void *handle, const char *name, const void *caller)
{
    void *function = next_dlsym()(handle, name);
    if (is_ours(function))
        return answer_global_lookup(name, function, handle == RTLD_DEFAULT ? caller : NULL);
    if (function)
        gpu_time_give_way();
    return function;
}

/* Who asks a handle of cuBLAS or cuDNN gets the real function: which copy of the library is meant shows only here. */
static void *answer_library_lookup(void *handle, const char *name, const void *caller)
{
    void *function = next_dlsym()(handle, name);
    return is_ours(function) ? answer_global_lookup(name, function, handle == RTLD_DEFAULT ? caller : NULL) : function;
}

/* Our own look-ups come first and the caller's last, so that dlerror tells of the caller's. */
static void *answer_lookup(void *handle, enum hook_id id, const void *caller)
{
    missed_calls_note_lookup();
    void *target = hook_target(id, NULL);
    void *function = next_dlsym()(handle, hooks[id].name);
    if (function == wrappers[id])
        return answer_global_lookup(hooks[id].name, function, handle == RTLD_DEFAULT ? caller : NULL);
    if (function && function == target)
        return wrappers[id];
    if (function && target)
        missed_calls_note_unwrapped(id, function);
    return function;
}

/* Called by dlsym_entry.S. Either stores the answer and returns NULL, or returns the function to jump to with the
 * caller's return address in place, since the meaning of RTLD_NEXT and RTLD_DEFAULT depends on it. */
__attribute__((used)) dlsym_type route_dlsym(void *handle, const char *name, const void *caller, void **answer)
{
    dlsym_type next = next_dlsym();
    if (name && *name == *NVTX_ENTRY_POINT && !strcmp(name, NVTX_ENTRY_POINT) &&
        (*answer = nvtx_entry_point_for(handle)))
        return NULL;
    if (name && name[0] == 'c' && name[1] == 'u' && handle != RTLD_NEXT && cupti_claim_named(name)) {
        *answer = answer_cupti_lookup(handle, name, caller);
        return NULL;
    }
    enum hook_id id = hook_named(name);
    void *wrapper = id < HOOK_COUNT                            ? wrappers[id]
                    : name && name[0] == 'c' && name[1] == 'u' ? library_wrapper_named(name)
                                                               : NULL;
    if (!wrapper)
        return next;
    if (handle != RTLD_NEXT) {
        *answer = id < HOOK_COUNT ? answer_lookup(handle, id, caller) : answer_library_lookup(handle, name, caller);
        return NULL;
    }
    const struct link_map *object = object_at(caller);
    if (!object || *object->l_name || find_next(name))
        return next;
    /* The main program, which would otherwise find only our export. */
    *answer = answer_global_lookup(name, wrapper, NULL);
    return NULL;
}
