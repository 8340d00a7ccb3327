/* usage: stress SCENARIO...
 * A healthy job in bad circumstances. It prints a result that it read back from the device. */
#include "c10.h"
#include "fixture.h"
#include "trace_format.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RESULT = 42, BLOCK = 512, BLOCKS = 50, STEPS = 10, MANY_STEPS = 1000, THREADS = 4, SHORT_THREADS = 3000 };
enum { OWN_FILES = 16, OWN_FILE_SIZE = 100 };

static CUgraphExec executable;

/* The calls that have returned. It is in a file if the process is to be killed. */
static struct progress {
    uint64_t recordings, launches, tensor_events;
} in_memory, *progress = &in_memory;

static void count(uint64_t *calls)
{
    __atomic_fetch_add(calls, 1, __ATOMIC_RELAXED);
}

/* The blocks lie far apart, which makes their records long, so that few fill a chunk of the trace. */
static void step(void)
{
    static uint64_t threads;
    static __thread uint64_t base;
    static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
    base = base ?: __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED) * MIB;
    for (int i = 0; i < 2 * BLOCKS; i++) {
        pthread_mutex_lock(&allocator);
        report_block(base + ((uint64_t)(1 + i % BLOCKS) << 48), i < BLOCKS ? BLOCK : -BLOCK);
        pthread_mutex_unlock(&allocator);
        count(&progress->tensor_events);
    }
    launch_store(fixture.stream, fixture.buffer);
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    count(&progress->launches);
}

static void work(void)
{
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    count(&progress->recordings);
    for (int i = 0; i < STEPS; i++)
        step();
}

/* Fills several chunks of the trace. */
static void work_long(void)
{
    for (int i = 0; i < MANY_STEPS; i++)
        step();
}

static void work_for_ever(void)
{
    for (;;)
        step();
}

static void be_killed_at_the_set_time(void)
{
    int file = open(variable("PROGRESS_FILE"), O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(ftruncate(file, sizeof *progress));
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    timer_t timer;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer));
    REQUIRE(
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = strtol(variable("KILL_NS"), 0, 10)}, NULL));
}

static const char *own_trace(void)
{
    glob_t traces;
    REQUIRE(chdir(variable("GRAPHWATCH_OUTPUT")));
    REQUIRE(glob("*.gwt", 0, NULL, &traces));
    return traces.gl_pathv[0];
}

static void delete_folder(void)
{
    REQUIRE(rename(own_trace(), "../moved.gwt"));
    REQUIRE(rmdir(variable("GRAPHWATCH_OUTPUT")));
}

static void empty_trace(void)
{
    REQUIRE(truncate(own_trace(), 0));
}

static void shorten_trace(void)
{
    REQUIRE(truncate(own_trace(), TRACE_CHUNK_SIZE));
}

static void delete_trace(void)
{
    REQUIRE(unlink(own_trace()));
}

static void overwrite_trace(void)
{
    FILE *file = fopen(own_trace(), "w");
    for (unsigned i = 0; i < MIB; i++)
        fwrite(&(uint32_t){i * 2654435761u}, sizeof(uint32_t), 1, file);
    REQUIRE(fclose(file));
}

static void *empty_trace_soon(void *unused)
{
    usleep(strtol(variable("DELAY_US"), NULL, 10));
    empty_trace();
    return unused;
}

static void empty_trace_in_background(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, empty_trace_soon, NULL));
    REQUIRE(pthread_detach(thread));
}

static void block_all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, NULL));
}

static void exit_at_bus_error(int number)
{
    _exit(number);
}

static void handle_bus_errors(void)
{
    signal(SIGBUS, exit_at_bus_error);
}

/* As when a file system drops pages that it could not write: the end of the first slot is as it was at the start. */
static void lose_queued_event(void)
{
    static const char zeros[TRACE_QUEUE_BYTES];
    report_block(fixture.buffer, BLOCK);
    require(pwrite(open(own_trace(), O_WRONLY), zeros, sizeof zeros, TRACE_CHUNK_SIZE - sizeof zeros) < 0, "pwrite");
}

static void wait_for_input(void)
{
    tell("waiting", 1);
    getchar();
}

static void limit_file_size_to_nothing(void)
{
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
}

static void use_up_descriptors(void)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
}

/* Allocates from a stack that no unwinder has seen, over many pages. */
static void allocate_from_depth(int depth)
{
    volatile char page[4096];
    CUdeviceptr memory;
    page[0] = 0;
    if (depth)
        allocate_from_depth(depth - 1 + page[0]);
    else
        REQUIRE(cuMemAlloc(&memory, BLOCK));
}

/* As a daemon does. The numbers then go to files of its own, which nobody else may read, write or close. */
static void reuse_descriptors(void)
{
    int files[OWN_FILES];
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    for (int i = 0; i < OWN_FILES; i++)
        REQUIRE(ftruncate(files[i] = memfd_create("own", 0), OWN_FILE_SIZE));
    allocate_from_depth(20);
    work_long();
    for (int i = 0; i < OWN_FILES; i++)
        require(lseek(files[i], 0, SEEK_CUR) || lseek(files[i], 0, SEEK_END) != OWN_FILE_SIZE, "the job's own file");
}

static void *run_in_thread(void *function)
{
    REQUIRE(cuCtxSetCurrent(fixture.context));
    ((void (*)(void))function)();
    return NULL;
}

static void run_threads(void (*function)(void), bool wait)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, run_in_thread, (void *)function));
    for (int i = 0; i < THREADS; i++)
        REQUIRE(wait ? pthread_join(threads[i], NULL) : pthread_detach(threads[i]));
}

/* Goes through most of the shim's tables. */
static void work_with_variety(void)
{
    for (int i = 0; i < STEPS * STEPS; i++) {
        CUdeviceptr memory;
        REQUIRE(cuMemAlloc(&memory, BLOCK + i));
        step();
        REQUIRE(i % 2 ? cuStreamSynchronize(fixture.stream) : cuCtxSynchronize());
        REQUIRE(cuMemFree(memory));
    }
}

static void work_in_threads(void)
{
    run_threads(work_with_variety, true);
}

/* The driver may be shut down under these threads, so results are ignored. The pauses keep the trace small. */
static void launch_for_ever(void)
{
    struct store_arguments arguments = {.target = fixture.buffer};
    for (unsigned i = 0;; i++) {
        cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL);
        if (!cuGraphLaunch(executable, fixture.stream))
            count(&progress->launches);
        if (i % 100 == 0 && !cuStreamSynchronize(fixture.stream))
            usleep(100);
    }
}

static void launch_in_background(void)
{
    run_threads(launch_for_ever, false);
    while (__atomic_load_n(&progress->launches, __ATOMIC_RELAXED) < MANY_STEPS)
        usleep(100);
}

static void launch_once(void)
{
    launch_store(fixture.stream, fixture.buffer);
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    count(&progress->launches);
}

static void come_and_go(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < SHORT_THREADS / THREADS; i++)
        run_threads(launch_once, true);
    getrusage(RUSAGE_SELF, &after);
    tell("grown_kib", after.ru_maxrss - before.ru_maxrss);
}

static void fork_children(void)
{
    for (int i = 0; i < 2 * STEPS; i++) {
        pid_t child = fork();
        if (!child) {
            report_block(fixture.buffer, BLOCK);
            _exit(RESULT);
        }
        int status;
        require(waitpid(child, &status, 0) != child || status != RESULT << 8, "the child");
    }
}

static void leave_child_behind(void)
{
    if (!fork())
        _exit((int)sleep(60));
    raise(SIGKILL);
}

static void execute_again(void)
{
    execl("/proc/self/exe", "stress", "work", NULL);
    require(1, "exec");
}

int main(int argument_count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(work),
        SCENARIO(work_long),
        SCENARIO(work_for_ever),
        SCENARIO(be_killed_at_the_set_time),
        SCENARIO(delete_folder),
        SCENARIO(empty_trace),
        SCENARIO(shorten_trace),
        SCENARIO(delete_trace),
        SCENARIO(overwrite_trace),
        SCENARIO(empty_trace_in_background),
        SCENARIO(block_all_signals),
        SCENARIO(handle_bus_errors),
        SCENARIO(wait_for_input),
        SCENARIO(lose_queued_event),
        SCENARIO(limit_file_size_to_nothing),
        SCENARIO(use_up_descriptors),
        SCENARIO(reuse_descriptors),
        SCENARIO(work_in_threads),
        SCENARIO(work_with_variety),
        SCENARIO(launch_in_background),
        SCENARIO(come_and_go),
        SCENARIO(fork_children),
        SCENARIO(leave_child_behind),
        SCENARIO(execute_again),
    };
    (void)argument_count;
    run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
    unsigned result = 0;
    REQUIRE(cuMemsetD32(fixture.buffer + MIB, RESULT, 1));
    REQUIRE(cuMemcpyDtoH(&result, fixture.buffer + MIB, sizeof result));
    tell("result", result);
    tell("launches", __atomic_load_n(&progress->launches, __ATOMIC_RELAXED));
    return 0;
}
