/* usage: loader PLUGIN
 * Prints what dlsym and dlerror answer, to a main program and to a local plugin, before and after a driver is loaded.
 */
#include "probe.h"

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    PROBE("no driver", RTLD_DEFAULT, "cuInit");
    PROBE("no driver", RTLD_NEXT, "cuGraphLaunch");
    PROBE("no driver", dlopen(NULL, RTLD_NOW), "cuInit");
    PROBE("no driver", dlopen("libc.so.6", RTLD_NOW), "cuInit");
    PROBE("no nccl", RTLD_DEFAULT, "ncclAllReduce");
    PROBE("main", RTLD_NEXT, "getpid");
    PROBE("main", RTLD_DEFAULT, "no_such_function");

    void *plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    void (*probe_from_plugin)(void) = plugin ? dlsym(plugin, "probe_from_plugin") : NULL;
    if (!probe_from_plugin)
        return 1;
    probe_from_plugin();
    PROBE("local driver", RTLD_DEFAULT, "cuInit");
    PROBE("local driver", RTLD_DEFAULT, "plugin_only");
    PROBE("local driver", plugin, "cuInit");
    PROBE("local driver", plugin, "ncclAllReduce");

    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    (void)dlsym(driver, "no_such_function"); /* leaves an error pending, which the next success must clear */
    PROBE("global driver", driver, "cuLaunchKernelEx");
    PROBE("global driver", RTLD_DEFAULT, "cuInit");
    PROBE("global driver", RTLD_NEXT, "cuInit");
    return 0;
}
