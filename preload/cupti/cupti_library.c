#include "cupti_library.h"

#include "base/shim.h"
#include "lookup/real_functions.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *try_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (!folder || snprintf(path, sizeof path, "%s%s", folder, name) >= (int)sizeof path)
        return NULL;
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        dlerror();
    return handle;
}

static int find_loaded(struct dl_phdr_info *library, size_t size, void *path)
{
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash || strncmp(slash, "/libcupti", strlen("/libcupti")) != 0)
        return false;
    snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return true;
}

void *cupti_open_loaded(void)
{
    char path[PATH_MAX];
    return dl_iterate_phdr(find_loaded, path) ? try_open("", path) : NULL;
}

/* Two copies cannot both work, so the one that the program has loaded comes first. */
static void *open_any(void)
{
    static const char *const sonames[] = {"libcupti.so", "libcupti.so.13", "libcupti.so.12"};
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *handle = cupti_open_loaded();
    for (size_t i = 0; i < COUNT_OF(sonames); i++)
        handle = handle ?: try_open("", sonames[i]);
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        handle = handle                                            ?: try_open(toolkits[i], "/lib64/libcupti.so") ?: try_open(toolkits[i], "/extras/CUPTI/lib64/libcupti.so");
    return handle;
}

const char *cupti_open(struct cupti_functions *functions)
{
    const char *chosen = getenv("GRAPHWATCH_CUPTI");
    bool is_chosen = chosen && *chosen;
    void *handle = is_chosen ? try_open("", chosen) : open_any();
    if (!handle)
        return is_chosen ? "the library that GRAPHWATCH_CUPTI names cannot be loaded"
                         : "libcupti was not found; set GRAPHWATCH_CUPTI to its path";
#define FIND(name, ...) \
    if (!(functions->name = find_in(handle, #name))) \
        return "libcupti lacks " #name;
    CUPTI_CALLS(FIND)
    return NULL;
}
