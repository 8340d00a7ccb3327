/* NVTX finds its tool by getenv, dlopen and dlsym. The shim answers those calls and sets no variable, so neither the
 * process's environment nor its children's changes. */
#include "nvtx_attach.h"

#include "base/shim.h"
#include "lookup/real_functions.h"
#include "nvtx_calls.h"
#include "ranges.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static char *(*next_getenv)(const char *);
static THREAD_LOCAL bool inside_tool;

/* Allocators and sanitizers call getenv before any constructor has run, when dlsym is not safe. */
static char *real_getenv(const char *name)
{
    if (next_getenv)
        return next_getenv(name);
    size_t length = strlen(name);
    for (char **entry = environ; length && entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

__attribute__((constructor)) static void find_getenv(void)
{
    next_getenv = (char *(*)(const char *))find_next("getenv");
}

static bool is_wanted(void)
{
    const char *setting = real_getenv("GRAPHWATCH_NVTX");
    return !setting || strcmp(setting, "0") != 0;
}

static const char *own_path(void)
{
    Dl_info info;
    return dladdr((void *)own_path, &info) ? info.dli_fname : NULL;
}

EXPORT char *getenv(const char *name)
{
    char *value = real_getenv(name);
    if (LIKELY(*name != *NVTX_VARIABLE) || (value && *value) || strcmp(name, NVTX_VARIABLE) != 0 || !is_wanted())
        return value;
    return (char *)own_path();
}

/* The handle is never closed, since the slots point into the library. */
static void *open_tool(int flags)
{
    const char *path = real_getenv(NVTX_VARIABLE);
    void *handle = dlopen(path && *path ? path : own_path(), RTLD_LAZY | flags);
    if (!handle)
        dlerror();
    return handle;
}

nvtx_entry_point nvtx_load_tool(void)
{
    const char *path = real_getenv(NVTX_VARIABLE);
    void *handle = path && *path && !inside_tool && is_wanted() ? open_tool(0) : NULL;
    return handle ? (nvtx_entry_point)find_in(handle, NVTX_ENTRY_POINT) : NULL;
}

bool nvtx_call_tool(nvtx_entry_point tool, nvtx_get_table get_table)
{
    inside_tool = true;
    bool accepted = tool(get_table);
    inside_tool = false;
    return accepted;
}

static void **slot_of(const struct nvtx_callbacks *table, int module, unsigned index)
{
    void ***slots = NULL;
    unsigned count = 0;
    return table->get_slots(module, &slots, &count) && index < count ? slots[index] : NULL;
}

static struct nvtx_functions read_slots(const struct nvtx_callbacks *table)
{
    struct nvtx_functions functions;
    void **slot;
#define READ(name, module, index, ...) \
    functions.name = (slot = slot_of(table, NVTX_MODULE_##module, index)) ? *slot : NULL;
    NVTX_CALLS(READ)
    return functions;
}

static void fill_slots(const struct nvtx_callbacks *table)
{
    void **slot;
#define FILL(name, module, index, ...) \
    if ((slot = slot_of(table, NVTX_MODULE_##module, index))) \
        *slot = (void *)nvtx_recorders.name;
    NVTX_CALLS(FILL)
}

/* Forwarding knows one tool. A library that was given other functions is left to them, and goes unrecorded. */
static bool adopt(const struct nvtx_functions *filled)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool adopted;
    pthread_mutex_lock(&lock);
    if (!adopted) {
        nvtx_tool = *filled;
        ranges_prepare();
    }
    adopted = true;
    pthread_mutex_unlock(&lock);
    return !memcmp(&nvtx_tool, filled, sizeof *filled);
}

/* Runs once for each library that uses NVTX. */
static int attach(nvtx_get_table get_table)
{
    const struct nvtx_callbacks *table = get_table(NVTX_TABLE_CALLBACKS);
    nvtx_entry_point tool = nvtx_load_tool();
    if (!table || table->size < sizeof *table)
        return tool && nvtx_call_tool(tool, get_table);
    struct nvtx_functions before = read_slots(table);
    bool accepted = tool && nvtx_call_tool(tool, get_table);
    struct nvtx_functions filled = read_slots(table);
#define KEEP_IF_FILLED(name, ...) filled.name = accepted && filled.name != before.name ? filled.name : NULL;
    NVTX_CALLS(KEEP_IF_FILLED)
    if (!adopt(&filled))
        return accepted;
    fill_slots(table);
    return true;
}

void *nvtx_entry_point_for(void *handle)
{
    int kept_error = errno;
    bool is_tool = handle && !inside_tool && is_wanted() && handle == open_tool(RTLD_NOLOAD);
    errno = kept_error;
    return is_tool ? (void *)attach : NULL;
}
