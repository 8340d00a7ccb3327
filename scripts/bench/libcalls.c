/* The loops that bench_calls.py times. BENCH_THREADS threads call one of them together. Each round makes the
 * same calls past the shim and through it, and the CPU time of both halves is printed, with that of a
 * fixed piece of work. */
#include "c10.h"
#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

enum {
    ROUNDS = 25,
    BATCHES = 20,
    LIVE_BLOCKS = 500,
    BATCH = 2 * LIVE_BLOCKS,
    NATIVE_DEPTH = 16,
    PROBE_TURNS = 1 << 16
};

__attribute__((weak)) int cublasGemmEx(void *, int, int, int, int, int, void *, void *, int, int, void *, int, int,
                                       void *, void *, int, int, int, int);

struct doors {
    __typeof__(cuLaunchKernel) *launch_kernel;
    __typeof__(cuGraphLaunch) *launch_graph;
    __typeof__(report_memory_usage) *report;
    __typeof__(cublasGemmEx) *multiply;
};

typedef void batch_of_calls(const struct doors *doors, int thread);

static struct doors bare;
static const struct doors traced = {cuLaunchKernel, cuGraphLaunch, report_memory_usage, cublasGemmEx};
static CUgraphExec executable;
static pthread_barrier_t together;
static int threads, arrived;
static uint64_t nanoseconds[ROUNDS][2], slowest_probe[ROUNDS];

/* The thread's CPU time covers the kernel's work for the trace file too, and leaves out other processes. */
static uint64_t cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The sums do not wait for each other, so they take about twice as long while the core also runs another hardware
 * thread, which a virtual machine cannot otherwise tell. */
static void probe_core(int round)
{
    uint64_t start = cpu_nanoseconds(), a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
#pragma GCC unroll 8
    for (uint64_t i = 0; i < PROBE_TURNS; i++) {
        a += i, b += i, c += i, d += i, e += i, f += i;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    }
    uint64_t took = cpu_nanoseconds() - start;
    slowest_probe[round] = took > slowest_probe[round] ? took : slowest_probe[round];
}

static void launch_kernels(const struct doors *doors, int thread)
{
    struct store_arguments arguments = {.target = fixture.buffer, .value = thread};
    for (int i = 0; i < BATCH; i++)
        REQUIRE(doors->launch_kernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), 0));
}

static void launch_graphs(const struct doors *doors, int thread)
{
    (void)thread;
    for (int i = 0; i < BATCH; i++)
        REQUIRE(doors->launch_graph(executable, fixture.stream));
}

static void multiply(const struct doors *doors, int thread)
{
    for (int i = 0; i < BATCH; i++)
        REQUIRE(doors->multiply(NULL, 0, 0, thread, i, i, NULL, NULL, 0, i, NULL, 0, i, NULL, NULL, 0, i, 0, 0));
}

/* Like a training step: blocks of eight sizes are allocated, and then freed in another order. Each thread has a device
 * to itself, since PyTorch's own lock makes the threads of one device take turns. */
static void report_tensors(const struct doors *doors, int thread)
{
    size_t allocated = 0;
    for (int i = 0; i < BATCH; i++) {
        int freeing = i / LIVE_BLOCKS, block = i * (freeing ? 7 : 1) % LIVE_BLOCKS;
        int64_t size = (freeing ? -512 : 512) * (1 + block % 8);
        allocated += size;
        doors->report((void *)(fixture.buffer + 4096 * (thread * LIVE_BLOCKS + block)), size, allocated, 4 * MIB,
                      (struct torch_device){TORCH_DEVICE_CUDA, (int8_t)thread});
    }
}

static __attribute__((noinline)) void descend(int depth, batch_of_calls *batch, const struct doors *doors, int thread)
{
    if (depth)
        descend(depth - 1, batch, doors, thread);
    else
        batch(doors, thread);
    __asm__ volatile(""); /* keeps the frame, which a tail call would not */
}

/* From a library, RTLD_NEXT searches its own dependencies, and so passes the preloads by. */
static void prepare(void)
{
    threads = (int)strtol(getenv("BENCH_THREADS") ?: "1", NULL, 10);
    REQUIRE(pthread_barrier_init(&together, NULL, threads));
    set_up();
    executable = instantiate(capture_store(fixture.buffer));
    bare.launch_kernel = dlsym(RTLD_DEFAULT, "idle_launch") ?: dlsym(RTLD_NEXT, "cuLaunchKernel");
    bare.launch_graph = dlsym(RTLD_DEFAULT, "idle_launch") ?: dlsym(RTLD_NEXT, "cuGraphLaunch");
    bare.multiply = dlsym(RTLD_DEFAULT, "idle_launch");
    bare.report = dlsym(RTLD_NEXT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
}

static void measure(batch_of_calls *batch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    REQUIRE(cuCtxSetCurrent(fixture.context));
    int thread = __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
    for (int half = 0; half < 2 * ROUNDS; half++) {
        if (!thread)
            probe_core(half / 2);
        uint64_t start = cpu_nanoseconds();
        for (int i = 0; i < BATCHES; i++)
            descend(NATIVE_DEPTH, batch, half % 2 ? &traced : &bare, thread);
        __atomic_fetch_add(&nanoseconds[half / 2][half % 2], cpu_nanoseconds() - start, __ATOMIC_RELAXED);
        if (!thread)
            probe_core(half / 2);
        pthread_barrier_wait(&together);
    }
    for (int round = 0; !thread && round < ROUNDS; round++)
        printf("%d %lu %lu %lu\n", threads * BATCHES * BATCH, nanoseconds[round][0], nanoseconds[round][1],
               slowest_probe[round]);
}

void kernel_launches(void)
{
    measure(launch_kernels);
}

void graph_launches(void)
{
    measure(launch_graphs);
}

void tensor_events(void)
{
    measure(report_tensors);
}

void products(void)
{
    measure(multiply);
}
