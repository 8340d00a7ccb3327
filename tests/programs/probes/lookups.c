/* usage: lookups [--init]
 * Looks every hooked function up in a locally loaded driver, in every way, and prints "question: answer owner".
 * Of a run of versions that get the same answer, only the first is printed. */

/* This comes before cuda.h, whose macros would rename the older forms. */
static const char *const hooked[] = {
#define WRAP(per_thread, kind, name, ...) #name,
#include "hooks/hooks.def"
};

#include "fixture.h"

#include <dlfcn.h>

typedef int (*look_up_type)(const char *, void **, int, uint64_t, int *);

static void print_function(void *function)
{
    Dl_info info;
    if (!function)
        printf("none -\n");
    else if (dladdr(function, &info))
        printf("%s %s\n", info.dli_saddr == function ? info.dli_sname : "unexported", basename(info.dli_fname));
    else
        printf("unexported -\n");
}

/* The first form takes no status, and the calling convention lets it ignore one. */
static void look_up_versions(const char *form, look_up_type look_up, const char *name, int flags, int newest)
{
    void *previous = &previous;
    for (int version = 2000; version <= newest; version += version % 1000 == 90 ? 910 : 10) {
        void *function = NULL;
        int status = -1, result = look_up(name, &function, version, flags, &status);
        if (function != previous) {
            printf("%s %s %d %d: %d %d ", form, name, flags, version, result, status);
            print_function(function);
        }
        previous = function;
    }
}

int main(int count, char **arguments)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    require(!driver, "dlopen");
    int newest = 0;
    REQUIRE(((int (*)(int *))dlsym(driver, "cuDriverGetVersion"))(&newest));
    if (count > 1 && !strcmp(arguments[1], "--init"))
        printf("cuInit: %d -\n", ((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
    for (size_t i = 0; i < COUNT_OF(hooked); i++) {
        if (strncmp(hooked[i], "cu", 2) != 0)
            continue;
        printf("dlsym %s: ", hooked[i]);
        print_function(dlsym(driver, hooked[i]));
        for (int flags = 0; !strchr(hooked[i], '_') && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
             flags++) {
            look_up_versions("v1", (look_up_type)dlsym(driver, "cuGetProcAddress"), hooked[i], flags, newest);
            look_up_versions("v2", (look_up_type)dlsym(driver, "cuGetProcAddress_v2"), hooked[i], flags, newest);
        }
    }
    /* Even where it fails, this opens the trace, in which a loss would be noted. */
    CUcontext context;
    printf("retain: %d -\n", ((int (*)(CUcontext *, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
    return 0;
}
