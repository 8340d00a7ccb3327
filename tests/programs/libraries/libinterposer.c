/* Another tool's preload, which forwards through RTLD_NEXT. It would call itself for ever if that lost its meaning. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    puts("interposed=1");
    return ((__typeof__(cuGraphLaunch) *)dlsym(RTLD_NEXT, "cuGraphLaunch"))(hGraphExec, hStream);
}
