/* usage: longrun STEPS SCENARIO
 * A training loop that makes enough events to pass a small size cap many times over. */
#include "c10.h"
#include "fixture.h"

enum { PASSING_TENSORS = 50, LEAKED_BYTES = 128 << 10 };

static long steps;
static CUgraphExec executable;
static CUdeviceptr workspace;
static void (*each_step)(long step);

static void churn(long step, int64_t (*size_of)(long, int))
{
    for (int i = 0; i < 2 * PASSING_TENSORS; i++) {
        int tensor = i % PASSING_TENSORS;
        report_block(fixture.buffer + 4096 * (size_t)tensor, (i < PASSING_TENSORS ? 1 : -1) * size_of(step, tensor));
    }
}

static int64_t usual_size(long step, int tensor)
{
    (void)step;
    return 512 * (int64_t)(1 + tensor % 8);
}

static int64_t new_size(long step, int tensor)
{
    return 512 * (1 + step * PASSING_TENSORS + tensor);
}

static void record_on(CUdeviceptr target)
{
    CUgraph graph = capture_store(target);
    executable = instantiate(graph);
    REQUIRE(cuGraphDestroy(graph));
}

/* getrusage would give the peak of the Python that started this program, if that was higher. */
static void tell_peak_resident_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    require(!status, "fopen");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", strlen("VmHWM:")))
            tell("peak_resident_bytes", strtoull(line + strlen("VmHWM:"), NULL, 10) * 1024);
    fclose(status);
}

static void train(int64_t (*size_of)(long, int))
{
    set_up();
    record_on(fixture.buffer);
    for (long step = 0; step < steps; step++) {
        churn(step, size_of);
        if (each_step)
            each_step(step);
        cuGraphLaunch(executable, fixture.stream); /* @replayed */
    }
    tell_peak_resident_bytes();
}

static void healthy(void)
{
    train(usual_size);
}

static void ever_new_sizes(void)
{
    train(new_size);
}

static void leak_at(long step)
{
    report_block((1ull << 40) + step * LEAKED_BYTES, LEAKED_BYTES); /* @leak */
}

/* It is large, and comes once, in the part that is dropped. */
static void grow_once_at(long step)
{
    if (step == steps / 2)
        report_block(1ull << 40, 30ll << 30);
}

static void rerecord_at(long step)
{
    if (step)
        record_on(fixture.buffer);
}

static void replace_at(long step)
{
    REQUIRE(cuGraphExecDestroy(executable));
    rerecord_at(step + 1);
}

static void use_workspace(long step, long from, long until)
{
    if (step == from) {
        REQUIRE(cuMemAlloc(&workspace, 64 * (size_t)MIB)); /* @allocated */
        record_on(workspace);
    }
    if (step == until)
        REQUIRE(cuMemFree(workspace)); /* @freed */
}

static void free_old_at(long step)
{
    use_workspace(step, 0, steps - 1);
}

static void free_middle_aged_at(long step)
{
    use_workspace(step, steps / 2, steps - 1);
}

static void free_in_middle_at(long step)
{
    use_workspace(step, 0, steps / 2);
}

/* The graph is pointed elsewhere in the part that is dropped, and only then is its workspace freed. */
static void update_away_at(long step)
{
    use_workspace(step, 0, steps - 1);
    if (step == steps / 2)
        REQUIRE(cuGraphExecUpdate(executable, capture_store(fixture.buffer), &(CUgraphExecUpdateResultInfo){0}));
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*each_step)(long step);
    } habits[] = {{"leak", leak_at},
                  {"grow_once", grow_once_at},
                  {"rerecord", rerecord_at},
                  {"replace", replace_at},
                  {"free_old", free_old_at},
                  {"free_middle_aged", free_middle_aged_at},
                  {"free_in_middle", free_in_middle_at},
                  {"update_away", update_away_at}};
    REQUIRE(count != 3);
    steps = strtol(arguments[1], NULL, 10);
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        each_step = strcmp(habits[i].name, arguments[2]) ? each_step : habits[i].each_step;
    if (each_step) {
        healthy();
        return 0;
    }
    static const struct scenario scenarios[] = {SCENARIO(healthy), SCENARIO(ever_new_sizes)};
    return run_scenarios(arguments + 1, scenarios, COUNT_OF(scenarios));
}
