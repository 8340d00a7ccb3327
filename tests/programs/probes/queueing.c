/* usage: queueing SCENARIO...
 * Tensor events and graph launches that meet in the shim's queue, or are still there when the process ends. */
#include "c10.h"
#include "fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    BLOCK = 512,
    THREADS = 8,
    TURNS = 5000,
    TURNS_IN_ONE_CHUNK = 2000,
    FEW = 5,
    RARE_SIZE = 77 * BLOCK,
    UNDER_A_SMALL_CAP = 1500000
};

static CUgraphExec executable;
/* The events whose calls have returned, by thread. It is in a file if the process is to be killed. */
static uint64_t in_memory[THREADS], *progress = in_memory;
static uint64_t turns = TURNS;

/* Events come in pairs, an allocation and its free, and the address tells their number. */
static void report_event(int device, uint64_t number)
{
    bool frees = number % 2;
    uint64_t address = ((uint64_t)(1 + device) << 40) + number / 2 * BLOCK;
    report_memory_usage((void *)address, frees ? -BLOCK : BLOCK, frees ? 0 : BLOCK, MIB,
                        (struct torch_device){TORCH_DEVICE_CUDA, (int8_t)device});
}

static void start(void)
{
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void a_few_steps(void)
{
    for (int step = 0; step < FEW; step++) {
        report_block(fixture.buffer + MIB + (size_t)step * BLOCK, BLOCK);
        report_event(1, step);
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    }
}

static void run_threads(void *(*function)(void *), bool wait)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, function, (void *)i));
    for (int i = 0; i < THREADS; i++)
        REQUIRE(wait ? pthread_join(threads[i], NULL) : pthread_detach(threads[i]));
}

static void *take_turns(void *unused)
{
    static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t number;
    REQUIRE(cuCtxSetCurrent(fixture.context));
    for (int i = 0; i < TURNS / THREADS; i++) {
        pthread_mutex_lock(&allocator);
        report_event(0, number++);
        pthread_mutex_unlock(&allocator);
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    }
    return unused;
}

static void share_an_allocator(void)
{
    run_threads(take_turns, true);
}

static void *use_own_device(void *index)
{
    intptr_t device = (intptr_t)index;
    for (uint64_t number = 0; number < turns; number++) {
        report_event((int)device, number);
        __atomic_store_n(&progress[device], number + 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void crowd(void)
{
    run_threads(use_own_device, true);
}

/* It returns once EVENTS of them are in. */
static void crowd_in_background(void)
{
    uint64_t wanted = strtoull(variable("EVENTS"), NULL, 10);
    turns = TURNS_IN_ONE_CHUNK;
    run_threads(use_own_device, false);
    for (uint64_t events = 0; events < wanted; sched_yield()) {
        events = 0;
        for (int i = 0; i < THREADS; i++)
            events += __atomic_load_n(&progress[i], __ATOMIC_RELAXED);
    }
}

static void keep_progress_in_file(void)
{
    int file = open(variable("PROGRESS_FILE"), O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(ftruncate(file, sizeof in_memory));
    progress = mmap(NULL, sizeof in_memory, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void dawdle(int signal_number)
{
    (void)signal_number;
    usleep(500);
}

/* Keeps threads from going on, wherever they are: with a ticket in hand, or in the middle of a batch. */
static void be_interrupted(void)
{
    REQUIRE(sigaction(SIGPROF, &(struct sigaction){.sa_handler = dawdle, .sa_flags = SA_RESTART}, NULL));
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){{.tv_usec = 500}, {.tv_usec = 500}}, NULL));
}

/* The first rare allocation comes and goes in the part that the size cap drops, and the second never leaves the queue.
 */
static void allocate_rarely(void)
{
    for (uint64_t number = 1; number <= 2ull * UNDER_A_SMALL_CAP; number++) {
        report_event(1, number - 1);
        if (number % UNDER_A_SMALL_CAP == 0)
            report_block(fixture.buffer, RARE_SIZE);
        if (number == UNDER_A_SMALL_CAP + 2)
            report_block(fixture.buffer, -RARE_SIZE);
    }
}

static void die(void)
{
    raise(SIGKILL);
}

static void wait_for_input(void)
{
    puts("waiting");
    fflush(stdout);
    getchar();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(start),
        SCENARIO(a_few_steps),
        SCENARIO(share_an_allocator),
        SCENARIO(crowd),
        SCENARIO(crowd_in_background),
        SCENARIO(allocate_rarely),
        SCENARIO(keep_progress_in_file),
        SCENARIO(die),
        SCENARIO(wait_for_input),
        SCENARIO(be_interrupted),
    };
    (void)count;
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
