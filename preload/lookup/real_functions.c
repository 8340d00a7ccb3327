/* The dlsym router runs before constructors, and inside sanitizers' start-up: for names that are not ours it must
 * neither allocate nor lock. */
#include "real_functions.h"

#include "base/hot_path.h"
#include "cupti/cupti_library.h"
#include "cupti/gpu_time.h"
#include "hooks/missed_calls.h"
#include "hooks/wrappers.h"
#include "nvtx/nvtx_attach.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#ifdef __aarch64__
#define OLDEST_DLSYM_VERSION "GLIBC_2.17"
#else
#define OLDEST_DLSYM_VERSION "GLIBC_2.2.5"
#endif

typedef void *(*dlsym_type)(void *, const char *);

static const char *const sonames[LIBRARY_COUNT] = {"libcuda.so.1", "libnccl.so.2", "libc10.so"};

static dlsym_type libc_dlsym(void)
{
    static dlsym_type cached;
    dlsym_type function = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_type)dlvsym(RTLD_NEXT, "dlsym", OLDEST_DLSYM_VERSION);
        __atomic_store_n(&cached, function, __ATOMIC_RELAXED);
    }
    return function;
}

/* The next preload's hook of dlsym if there is one, and else libc's. */
static dlsym_type next_dlsym(void)
{
    static dlsym_type cached;
    dlsym_type function = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_type)libc_dlsym()(RTLD_NEXT, "dlsym");
        __atomic_store_n(&cached, function, __ATOMIC_RELAXED);
    }
    return function;
}

static bool is_ours(const void *address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char __etext[] __attribute__((visibility("hidden")));
    return (const char *)address >= __ehdr_start && (const char *)address < __etext;
}

void *find_in(void *handle, const char *name)
{
    void *function = libc_dlsym()(handle, name);
    if (!function)
        dlerror();
    return is_ours(function) ? NULL : function;
}

void *find_next(const char *name)
{
    return find_in(RTLD_NEXT, name);
}

static void *open_if_loaded(const char *path)
{
    void *handle = dlopen(path, RTLD_NOLOAD | RTLD_LAZY);
    if (!handle)
        dlerror();
    return handle;
}

/* The handle is never closed, so a program's dlclose cannot unmap the functions that we forward to. */
static void *library_handle(enum library library)
{
    static void *handles[LIBRARY_COUNT];
    void *handle = __atomic_load_n(&handles[library], __ATOMIC_RELAXED);
    if (!handle && (handle = open_if_loaded(sonames[library])))
        __atomic_store_n(&handles[library], handle, __ATOMIC_RELAXED);
    return handle;
}

bool library_is_loaded(enum library library)
{
    return library_handle(library);
}

static const struct link_map *object_at(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

void *find_beside(const void *caller, const char *name)
{
    const struct link_map *object = object_at(caller);
    void *handle = object && *object->l_name ? open_if_loaded(object->l_name) : NULL;
    void *function = handle ? find_in(handle, name) : NULL;
    if (handle && !function)
        dlclose(handle);
    return function;
}

RARE __attribute__((noinline)) void *find_real(enum library library, const char *name, const void *caller)
{
    void *handle = library_handle(library);
    return find_next(name) ?: (handle ? find_in(handle, name) : NULL) ?: find_beside(caller, name);
}

static enum hook_id hook_named(const char *name)
{
    if (!name || !((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c')))
        return HOOK_COUNT;
    enum hook_id id = 0;
    while (id < HOOK_COUNT && strcmp(hooks[id].name, name) != 0)
        id++;
    return id;
}

/* The driver answers with one of its exports, so the pointer tells which version and stream variant was meant. */
void wrap_entry_point(const char *name, void **function)
{
    if (!name || !function || !*function || is_ours(*function))
        return;
    size_t length = strlen(name);
    enum hook_id relative = HOOK_COUNT;
    for (enum hook_id id = 0; id < HOOK_COUNT; id++) {
        if (strncmp(hooks[id].name, name, length) != 0 || (hooks[id].name[length] && hooks[id].name[length] != '_'))
            continue;
        if (hook_target(id, NULL) == *function) {
            *function = hooks[id].wrapper;
            return;
        }
        relative = id;
    }
    if (relative != HOOK_COUNT)
        hidden_note_unwrapped(relative, *function);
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

/* Our own look-ups come first and the caller's last, so that dlerror tells of the caller's. */
static void *answer_lookup(void *handle, enum hook_id id, const void *caller)
{
    hidden_note_lookup();
    void *target = hook_target(id, NULL);
    void *function = next_dlsym()(handle, hooks[id].name);
    if (function == hooks[id].wrapper)
        return answer_global_lookup(hooks[id].name, function, handle == RTLD_DEFAULT ? caller : NULL);
    if (function && function == target)
        return hooks[id].wrapper;
    if (function && target)
        hidden_note_unwrapped(id, function);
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
    if (id == HOOK_COUNT)
        return next;
    if (handle != RTLD_NEXT) {
        *answer = answer_lookup(handle, id, caller);
        return NULL;
    }
    const struct link_map *object = object_at(caller);
    if (!object || *object->l_name || find_next(name))
        return next;
    /* The main program, which would otherwise find only our export. */
    *answer = answer_global_lookup(name, hooks[id].wrapper, NULL);
    return NULL;
}
