/* A loop whose steady step is set by NAME=VALUE arguments: the runs that diff compares, and that the views show. */
#include "fixture.h"

#include <nccl.h>
#include <pthread.h>
#include <time.h>

static char **settings;

static const char *text(const char *name, const char *otherwise)
{
    for (char **setting = settings; *setting; setting++)
        if (!strncmp(*setting, name, strlen(name)) && (*setting)[strlen(name)] == '=')
            return *setting + strlen(name) + 1;
    return otherwise;
}

static long number(const char *name, long otherwise)
{
    return text(name, NULL) ? strtol(text(name, NULL), NULL, 10) : otherwise;
}

static CUfunction kernel_named(const char *name)
{
    char *ptx;
    CUmodule module;
    CUfunction kernel;
    require(asprintf(&ptx,
                     ".version 7.0\n.target sm_75\n.address_size 64\n"
                     ".visible .entry %s(.param .u64 target, .param .u32 value)\n{\n  ret;\n}\n",
                     name) < 0,
            "asprintf");
    REQUIRE(cuModuleLoadData(&module, ptx));
    REQUIRE(cuModuleGetFunction(&kernel, module, name));
    free(ptx);
    return kernel;
}

static void launch(CUfunction kernel, long times, unsigned blocks, CUdeviceptr target, int value)
{
    while (times--)
        REQUIRE(cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, fixture.stream, (void *[]){&target, &value}, NULL));
}

static ncclComm_t communicator;

static void reduce(long count)
{
    if (count)
        REQUIRE(ncclAllReduce((void *)fixture.buffer, (void *)fixture.buffer, count, number("type", ncclFloat32),
                              ncclSum, communicator, fixture.stream));
}

static CUgraphExec record(CUfunction inner, CUdeviceptr input, long blocks);

/* Each depth is another stack, and so another group. */
static void record_in_other_groups(CUfunction inner, long groups) /* NOLINT(misc-no-recursion) */
{
    if (!groups)
        return;
    REQUIRE(cuGraphLaunch(record(inner, fixture.buffer, 1), fixture.stream));
    record_in_other_groups(inner, groups - 1);
}

static void *launch_on_thread(void *kernel)
{
    REQUIRE(cuCtxSetCurrent(fixture.context));
    launch(kernel, number("threaded", 0), 1, fixture.buffer, 0);
    return NULL;
}

static void work_outside_graphs(CUfunction outer, long step)
{
    CUdeviceptr scratch, kept;
    pthread_t thread;
    REQUIRE(cuMemAlloc(&scratch, number("scratch", MIB))); /* @scratch */
    launch(outer, number("eager", 5), 1, scratch, 0);
    if (number("threaded", 0))
        REQUIRE(pthread_create(&thread, NULL, launch_on_thread, outer) || pthread_join(thread, NULL));
    if (step == number("burst_at", -1))
        launch(outer, 1000, 1, scratch, 0);
    reduce(number("reduced", 0) + (number("seed", 0) ? random() % 100 : 0));
    if (number("leak", 0))
        REQUIRE(cuMemAlloc(&kept, number("leak", 0))); /* @leak */
    REQUIRE(cuMemFree(scratch));
    if (number("pause_ms", 0))
        nanosleep(&(struct timespec){.tv_nsec = number("pause_ms", 0) * 1000000}, NULL);
}

int main(int count, char **arguments)
{
    (void)count;
    settings = arguments + 1;
    srandom(number("seed", 0));
    set_up();
    if (number("reduced", 0) || number("reduced_in_graph", 0)) {
        ncclUniqueId id;
        REQUIRE(ncclGetUniqueId(&id));
        REQUIRE(ncclCommInitRank(&communicator, 1, id, 0));
    }
    CUfunction inner = kernel_named(text("inner", "inner")), outer = kernel_named(text("outer", "outer"));
    launch(kernel_named("start_up"), number("start_up", 3), 1, fixture.buffer, 0);
    record_in_other_groups(inner, number("other_groups", 0));
    CUgraphExec executable = NULL;
    for (long step = 0, steps = number("steps", 40); step < steps; step++) {
        if (!executable || number("rerecord", 0)) {
            if (executable)
                REQUIRE(cuGraphExecDestroy(executable));
            executable =
                record(inner, fixture.buffer + 512 * (step % 1000), number("blocks", 1) + step % number("shapes", 1));
        }
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
        work_outside_graphs(outer, step);
    }
    return (int)number("status", 0);
}

/* A file's name is one of the things that a report must keep as text. */
#line 1 "</script><script>document.title='run'</script><img src=x onerror=document.title='run'>&amp;é.c"
static CUgraphExec record(CUfunction inner, CUdeviceptr input, long blocks)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(inner, number("nodes", 2), blocks, input, (int)number("value", 0));
    reduce(number("reduced_in_graph", 0));
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    REQUIRE(cuGraphDestroy(graph));
    return executable;
}
