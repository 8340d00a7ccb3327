#include "real_functions.h"

#include "base/hot_path.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#ifdef __aarch64__
#define OLDEST_DLSYM_VERSION "GLIBC_2.17"
#else
#define OLDEST_DLSYM_VERSION "GLIBC_2.2.5"
#endif

static const char *const sonames[LIBRARY_COUNT] = {"libcuda.so.1", "libnccl.so.2", "libc10.so", "libc10_cuda.so",
                                                   "libtorch_python.so"};

dlsym_type libc_dlsym(void)
{
    static dlsym_type cached;
    dlsym_type function = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_type)dlvsym(RTLD_NEXT, "dlsym", OLDEST_DLSYM_VERSION);
        __atomic_store_n(&cached, function, __ATOMIC_RELAXED);
    }
    return function;
}

dlsym_type next_dlsym(void)
{
    static dlsym_type cached;
    dlsym_type function = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_type)libc_dlsym()(RTLD_NEXT, "dlsym");
        __atomic_store_n(&cached, function, __ATOMIC_RELAXED);
    }
    return function;
}

bool is_ours(const void *address)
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

const struct link_map *object_at(const void *address)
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
