/* A library that depends on the driver, for loader.c to open locally. */
#include "probe.h"

#include <cuda.h>

int plugin_only(int *version)
{
    return cuDriverGetVersion(version);
}

void probe_from_plugin(void)
{
    PROBE("plugin", RTLD_DEFAULT, "plugin_only");
    PROBE("plugin", RTLD_DEFAULT, "cuDriverGetVersion");
    PROBE("plugin", RTLD_DEFAULT, "cuInit");
    PROBE("plugin", RTLD_DEFAULT, "ncclAllReduce");
    PROBE("plugin", RTLD_NEXT, "plugin_only");
    PROBE("plugin", RTLD_NEXT, "cuInit");
}
