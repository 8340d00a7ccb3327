/* usage: timed SCENARIO...
 * Replays for --gpu-time to measure. Recording 1 is short, and recording 2 is long. */
#include "fixture.h"

#include <cupti.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REPLAYS = 200, LONG_NODES = 50 };

static const char spin_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                               ".visible .entry spin(.param .u64 flag)\n"
                               "{\n"
                               "  .reg .b32 %r; .reg .b64 %a; .reg .pred %p;\n"
                               "  ld.param.u64 %a, [flag];\n"
                               "again:\n"
                               "  ld.volatile.global.u32 %r, [%a];\n"
                               "  setp.ne.u32 %p, %r, 12345;\n"
                               "  @%p bra again;\n"
                               "  ret;\n"
                               "}\n";

static CUgraphExec brief, lengthy;

static void record(void)
{
    brief = instantiate(capture_store(fixture.buffer));
    begin_capture();
    for (int i = 0; i < LONG_NODES; i++)
        launch_store(fixture.stream, fixture.buffer);
    lengthy = instantiate(end_capture());
}

static void launch_both(void)
{
    REQUIRE(cuGraphLaunch(brief, fixture.stream));
    REQUIRE(cuGraphLaunch(lengthy, fixture.stream));
}

static void replay(void)
{
    for (int i = 0; i < REPLAYS; i++)
        launch_both();
    REQUIRE(cuStreamSynchronize(fixture.stream));
}

static void rerecord(void)
{
    for (int i = 0; i < 40; i++) {
        REQUIRE(cuGraphLaunch(instantiate(capture_store(fixture.buffer)), fixture.stream));
        REQUIRE(cuStreamSynchronize(fixture.stream));
    }
}

/* Long enough for the shim to flush several times while the capture is open. */
static void capture_slowly(void)
{
    launch_both();
    begin_capture();
    usleep(350000);
    launch_store(fixture.stream, fixture.buffer);
    instantiate(end_capture());
}

/* No wait covers the first two launches, so only their GPU times can clear them. */
static void launch_among_others(CUgraphExec culprit)
{
    CUgraphExec follower = instantiate(capture_store(fixture.buffer));
    launch_both();
    sleep(1);
    REQUIRE(cuGraphLaunch(culprit, fixture.stream)); /* @culprit */
    cuGraphLaunch(follower, fixture.stream);
}

static void fault(void)
{
    launch_among_others(instantiate(capture_store(0)));
    cuStreamSynchronize(fixture.stream);
}

static void hang(void)
{
    CUmodule module;
    CUfunction spin;
    REQUIRE(cuModuleLoadData(&module, spin_ptx));
    REQUIRE(cuModuleGetFunction(&spin, module, "spin"));
    begin_capture();
    REQUIRE(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, fixture.stream, (void *[]){&fixture.buffer}, NULL));
    launch_among_others(instantiate(end_capture()));
    CUevent done;
    REQUIRE(cuEventCreate(&done, 0));
    REQUIRE(cuEventRecord(done, fixture.stream));
    if (getenv("GRAPHWATCH_TEST_GPU")) /* the stand-in runs no kernel, so its wait would return */
        cuEventSynchronize(done);
    pause();
}

static void ignore_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId call, const void *details)
{
    (void)data, (void)domain, (void)call, (void)details;
}

static void subscribe_with(void *handle)
{
    __typeof__(cuptiSubscribe) *subscribe = dlsym(handle, "cuptiSubscribe");
    require(!subscribe, "the search for cuptiSubscribe");
    CUpti_SubscriberHandle subscriber;
    tell("subscribed", subscribe(&subscriber, ignore_call, NULL));
}

static void *open_cupti(int scope)
{
    void *handle = dlopen(getenv("GRAPHWATCH_CUPTI"), RTLD_LAZY | scope);
    require(!handle, "loading CUPTI");
    return handle;
}

static void subscribe_by_handle(void)
{
    subscribe_with(open_cupti(RTLD_LOCAL));
}

/* Reaches the shim's export, as a library that links CUPTI does. */
static void subscribe_by_name(void)
{
    open_cupti(RTLD_GLOBAL);
    subscribe_with(RTLD_DEFAULT);
}

static void probe_for_cupti(void)
{
    tell("found", dlsym(RTLD_DEFAULT, "cuptiSubscribe") != NULL);
}

static void fork_and_exit(void)
{
    int status = 1;
    if (!fork())
        exit(0);
    wait(&status);
    tell("child", status);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {SCENARIO(record),
                                                SCENARIO(replay),
                                                SCENARIO(rerecord),
                                                SCENARIO(capture_slowly),
                                                SCENARIO(fault),
                                                SCENARIO(hang),
                                                SCENARIO(subscribe_by_name),
                                                SCENARIO(probe_for_cupti),
                                                SCENARIO(subscribe_by_handle),
                                                SCENARIO(fork_and_exit)};
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
