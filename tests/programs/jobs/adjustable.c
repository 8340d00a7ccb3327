/* A job that can be made a little better or worse. Its arguments are settings, as in: adjustable steps=80 graphs=3 */
#include "fixture.h"

static char **settings;

static unsigned setting(const char *name, unsigned otherwise)
{
    for (char **word = settings; *word; word++)
        if (!strncmp(*word, name, strlen(name)) && (*word)[strlen(name)] == '=')
            return strtoul(*word + strlen(name) + 1, NULL, 10);
    return otherwise;
}

static void copy_pageable_memory(void)
{
    static char ordinary[64];
    begin_capture();
    REQUIRE(cuMemcpyHtoDAsync(fixture.buffer, ordinary, sizeof ordinary, fixture.stream)); /* @pageable */
    REQUIRE(cuGraphLaunch(instantiate(end_capture()), fixture.stream));
}

static void record_again(void)
{
    CUdeviceptr input;
    REQUIRE(cuMemAlloc(&input, 4096)); /* @input */
    CUgraphExec executable = instantiate(capture_store(input));
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    REQUIRE(cuGraphExecDestroy(executable));
}

static void leak(size_t bytes)
{
    CUdeviceptr kept;
    REQUIRE(cuMemAlloc(&kept, bytes));
}

/* Goes on when the test sends a line. */
static void pause_for_test(unsigned step)
{
    tell("paused", step);
    getchar();
}

int main(int count, char **arguments)
{
    (void)count;
    settings = arguments;
    set_up();
    CUdeviceptr weights;
    REQUIRE(cuMemAlloc(&weights, (size_t)setting("mib", 100) * MIB));
    CUgraphExec first = NULL;
    for (unsigned graph = 0; graph < setting("graphs", 1); graph++)
        first = instantiate(capture_store(weights + graph * sizeof(int)));
    if (setting("pageable", 0))
        copy_pageable_memory();
    for (unsigned step = 1; step <= setting("steps", 60); step++) {
        if (first)
            REQUIRE(cuGraphLaunch(first, fixture.stream));
        /* Not a loop, whose turns would pass for steps. */
        unsigned again = step > setting("calm", 0) ? setting("again", 0) : 0;
        if (again >= 1)
            record_again();
        if (again >= 2)
            record_again();
        for (unsigned i = 0; i < setting("eager", 0); i++)
            launch_store(fixture.stream, weights);
        if (setting("leak", 0))
            leak((size_t)setting("leak", 0) * MIB);
        if (setting("pause", 0) && step % setting("pause", 1) == 0)
            pause_for_test(step);
    }
    REQUIRE(cuStreamSynchronize(fixture.stream));
    return (int)setting("status", 0);
}
