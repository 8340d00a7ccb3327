/* usage: life SCENARIO...
 * The ways in which a traced process lives and ends. Arguments after `--` are there only to be recorded. */
#include "c10.h"
#include "fixture.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAUNCHES = 10, STATUS = 42, BLOCK = 512, CHURNS = 80000, ROUNDS = 20 };

static CUgraphExec executable;

static void launch(void)
{
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void work(void)
{
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    for (int i = 0; i < LAUNCHES; i++)
        launch();
}

static void count_devices(void)
{
    int devices;
    REQUIRE(cuInit(0));
    REQUIRE(cuDeviceGetCount(&devices));
}

static void call_exit(void)
{
    exit(STATUS);
}

static void call_underscore_exit(void)
{
    _exit(STATUS);
}

static void be_killed(void)
{
    raise(SIGKILL);
}

static void launch_at_exit(void)
{
    atexit(launch);
}

static void wait_for_input(void)
{
    tell("waiting", 1);
    getchar();
}

static void churn_blocks(int count)
{
    for (int i = 0; i < count; i++) {
        report_block(fixture.buffer + MIB, BLOCK);
        report_block(fixture.buffer + MIB, -BLOCK);
    }
}

/* Fills several chunks of the trace. */
static void churn(void)
{
    churn_blocks(CHURNS);
    tell("churns", CHURNS);
    tell("churned", fixture.buffer + MIB);
}

/* Each round leaves one more tensor and one more allocation alive, and replaces the executable. */
static void epochs(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        CUdeviceptr memory;
        REQUIRE(cuMemAlloc(&memory, 1000 + round));
        report_block(fixture.buffer + round * BLOCK, BLOCK);
        REQUIRE(cuGraphExecDestroy(executable));
        executable = instantiate(capture_store(fixture.buffer));
        launch();
        churn();
    }
}

/* The pauses keep the trace small where forking is slow. */
static void *churn_for_ever(void *unused)
{
    for (;; usleep(10))
        churn_blocks(10);
    return unused;
}

static void churn_in_background(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, churn_for_ever, NULL));
}

static void fork_children(void)
{
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            report_block(fixture.buffer, 3 * BLOCK);
            _exit(STATUS);
        }
        int status;
        waitpid(child, &status, 0);
        require(!WIFEXITED(status) || WEXITSTATUS(status) != STATUS, "the child");
    }
}

static void limit_file_size(void)
{
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB / 2, MIB / 2}));
}

/* Takes the names that this process's trace would get. */
static void take_trace_names(void)
{
    char host[256] = "", path[4096];
    gethostname(host, sizeof host - 1);
    for (int i = 0; i < 2; i++) {
        snprintf(path, sizeof path, "%s/%s-%d%s.gwt", getenv("GRAPHWATCH_OUTPUT"), host, getpid(), i ? "-2" : "");
        FILE *file = fopen(path, "w");
        require(!file || fputs("earlier", file) < 0 || fclose(file), path);
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(work),      SCENARIO(count_devices),    SCENARIO(call_exit),      SCENARIO(call_underscore_exit),
        SCENARIO(be_killed), SCENARIO(launch_at_exit),   SCENARIO(wait_for_input), SCENARIO(churn_in_background),
        SCENARIO(churn),     SCENARIO(epochs),           SCENARIO(fork_children),  SCENARIO(limit_file_size),
        SCENARIO(launch),    SCENARIO(take_trace_names),
    };
    for (int i = 0; i < count; i++)
        if (!strcmp(arguments[i], "--"))
            arguments[i] = NULL;
    tell("pid", getpid());
    tell("launches", LAUNCHES);
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
