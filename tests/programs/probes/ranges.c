/* usage: ranges SCENARIO...
 * A program that uses NVTX. It touches CUDA only from the scenario `set_up` on. */
#include "fixture.h"

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 20, MICRO_BATCHES = 3, LEAKING_STEPS = 50 };

static nvtxEventAttributes_t event(nvtxMessageType_t type, const void *message)
{
    return (nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type,
                                   .message.ascii = message};
}

static void push_numbered(const char *name, int number)
{
    char text[64];
    snprintf(text, sizeof text, "%s %d", name, number);
    nvtxRangePushA(text);
}

static void open_main(void)
{
    tell("level", nvtxRangePushA("main"));
}

static void *end_elsewhere(void *id)
{
    nvtxRangePop(); /* this thread has pushed nothing */
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void every_form(void)
{
    nvtxNameOsThreadA(getpid(), "trainer");
    nvtxMarkA("plain");
    nvtxMarkW(L"wide \u00e9\u20ac\U0001f600");
    nvtxMarkEx(&(nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE});
    nvtxDomainHandle_t domains[] = {nvtxDomainCreateA("loader"), nvtxDomainCreateA("codec")};
    nvtxStringHandle_t names[] = {nvtxDomainRegisterStringA(domains[0], "read"),
                                  nvtxDomainRegisterStringA(domains[1], "decode")};
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        nvtxEventAttributes_t registered = event(NVTX_MESSAGE_TYPE_REGISTERED, names[i]);
        nvtxDomainRangePushEx(domains[i], &registered);
    }
    nvtxDomainRangePop(domains[0]);
    nvtxDomainRangePop(domains[1]);
    nvtxEventAttributes_t request = event(NVTX_MESSAGE_TYPE_ASCII, "request");
    nvtxDomainRangeEnd(domains[0], nvtxDomainRangeStartEx(domains[0], &request));
    nvtxRangeId_t id = nvtxRangeStartA("handed over");
    pthread_t thread;
    pthread_create(&thread, NULL, end_elsewhere, &id);
    pthread_join(thread, NULL);
    nvtxDomainIsEnabled(domains[0]); /* a call of an extension */
}

static void leak(void)
{
    CUdeviceptr kept;
    for (int step = 1; step <= LEAKING_STEPS; step++) {
        push_numbered("batch", step);
        REQUIRE(cuMemAlloc(&kept, 2 * (size_t)MIB));
        launch_store(fixture.stream, kept);
        nvtxRangePop();
    }
}

static void run_out(void)
{
    CUdeviceptr memory;
    exit(cuMemAlloc(&memory, 1ull << 42) != CUDA_SUCCESS);
}

static void train(void)
{
    nvtxRangePushA("warm-up");
    CUgraphExec executable = instantiate(capture_store(fixture.buffer));
    nvtxRangePop();
    for (int step = 1; step <= STEPS; step++) {
        CUdeviceptr kept;
        nvtxMarkA("tick");
        push_numbered("step", step);
        for (int i = 0; i < MICRO_BATCHES; i++)
            REQUIRE(cuGraphLaunch(executable, fixture.stream));
        nvtxRangePushA("step logging");
        REQUIRE(cuMemAlloc(&kept, 512));
        if (step == 7)
            instantiate(capture_store(kept));
        nvtxRangePop();
        nvtxRangePop();
    }
}

static void rerecord(void)
{
    for (int step = 1; step <= STEPS; step++) {
        push_numbered("step", step);
        REQUIRE(cuGraphLaunch(instantiate(capture_store(fixture.buffer)), fixture.stream));
        nvtxRangePop();
    }
}

/* More names than get ids, and enough records for several epochs. */
static void many_names(void)
{
    for (int i = 0; i < 400000; i++) {
        push_numbered("operation", i);
        nvtxRangePop();
    }
}

static void never_pop(void)
{
    for (int i = 0; i < 3000; i++)
        push_numbered("leak", i);
}

static void go_on_in_child(void)
{
    int status = 0;
    if (fork()) {
        wait(&status);
        exit(status != 0);
    }
}

static void break_capture(void)
{
    CUgraph graph;
    begin_capture();
    cuStreamSynchronize(fixture.stream);
    cuStreamEndCapture(fixture.stream, &graph);
}

static void fault(void)
{
    REQUIRE(cuGraphLaunch(instantiate(capture_store(0)), fixture.stream));
    cuStreamSynchronize(fixture.stream);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {SCENARIO(set_up),    SCENARIO(open_main),      SCENARIO(every_form),
                                                SCENARIO(train),     SCENARIO(rerecord),       SCENARIO(many_names),
                                                SCENARIO(never_pop), SCENARIO(go_on_in_child), SCENARIO(break_capture),
                                                SCENARIO(fault),     SCENARIO(leak),           SCENARIO(run_out)};
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
