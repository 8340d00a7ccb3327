/* Once started, CUPTI is called only from a thread of the shim's. That thread keeps the trace current while the job
 * hangs, and the job never waits for it for long. cuptiFinalize is never called: it has crashed jobs with graphs. */
#include "gpu_time.h"

#include "cupti_library.h"
#include "device/open_captures.h"
#include "trace/definitions.h"
#include "trace/own_thread.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TAKEN "another profiler, such as torch.profiler or nsys, uses CUPTI"

enum {
    /* CUPTI holds a buffer back until all its launches have finished, so small ones keep the trace current. */
    BUFFER_BYTES = 4096,
    TICK_MS = 10,
    TICKS_PER_FLUSH = 10,
    /* Forcing a flush tells which launches are stuck, but loses their times if they do finish. */
    FIRST_TIMEOUT_US = 4000000,
    LONGEST_WAIT_MS = 2000,
};

enum state { NOT_STARTED, RUNNING, STOPPED };
enum request { NO_REQUEST, FLUSH, STOP };

static struct cupti_functions cupti;
static void *subscriber;
static pid_t owner;
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state;
static _Atomic enum request request;
static _Atomic bool is_taken;
static _Atomic uint64_t launched, delivered;
static THREAD_LOCAL bool inside_cupti;
static THREAD_LOCAL uint64_t correlation; /* of the thread's last launch, plus one */

static void note_state(const char *problem)
{
    if (!recorder_enter())
        return;
    EMIT(gpu_timing, .is_on = !problem, .problem = intern_string(problem));
    recorder_leave();
    if (problem)
        say("not recording GPU time, but all else: %s", problem);
}

static void on_call(void *data, int domain, uint32_t call, const struct cupti_call *details)
{
    (void)data;
    if (domain == CUPTI_DRIVER_CALLS && (call == CUPTI_GRAPH_LAUNCH || call == CUPTI_GRAPH_LAUNCH_PTSZ))
        correlation = details->correlation + 1ull;
}

bool gpu_time_follows_launch(void)
{
    return correlation;
}

void gpu_time_note_launch(void)
{
    if (LIKELY(!correlation))
        return;
    EMIT(gpu_launch, .correlation = correlation - 1);
    correlation = 0;
    launched++;
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

/* `origin` is CUPTI's time at the start of the trace. */
static void write_run(const struct cupti_graph_run *run, uint64_t origin)
{
    delivered++;
    if (!recorder_enter())
        return;
    if (run->start && run->end >= run->start)
        EMIT(gpu_run, .correlation = run->correlation, .start = run->start > origin ? run->start - origin : 0,
             .nanoseconds = run->end - run->start);
    else
        EMIT(gpu_unfinished, .correlation = run->correlation);
    recorder_leave();
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    uint64_t now = 0;
    cupti.cuptiGetTimestamp(&now);
    uint64_t origin = now - recorder_now() * 1000;
    for (const struct cupti_graph_run *run = NULL; used && !cupti.cuptiActivityGetNextRecord(buffer, used, &run);)
        if (run->kind == CUPTI_GRAPH_RUNS)
            write_run(run, origin);
    free(buffer);
}

static const char *problem_with(const char *call, int result)
{
    static char text[160];
    const char *name = NULL;
    if (!result || result == CUPTI_HAS_SUBSCRIBER)
        return result ? TAKEN : NULL;
    cupti.cuptiGetResultString(result, &name);
    snprintf(text, sizeof text, "%s failed with %s (%d)", call, name ?: "an unknown error", result);
    return text;
}

#define PROBLEM(name, ...) problem_with(#name, cupti.name(__VA_ARGS__))

static void sleep_one_tick(void)
{
    nanosleep(&(struct timespec){.tv_nsec = TICK_MS * 1000000L}, NULL);
}

/* Whether launches are outstanding, and none has been made or has finished for so long that the GPU may be stuck. */
static bool has_stalled(void)
{
    static uint64_t last_count, last_change, timeout = FIRST_TIMEOUT_US;
    uint64_t count = launched + delivered, now = recorder_now();
    if (count != last_count || delivered >= launched)
        last_change = now;
    last_count = count;
    if (now - last_change < timeout)
        return false;
    timeout *= 2;
    return true;
}

static void disconnect(void)
{
    cupti.cuptiActivityDisable(CUPTI_GRAPH_RUNS);
    cupti.cuptiActivityFlushAll(CUPTI_FORCED);
    cupti.cuptiUnsubscribe(subscriber);
}

static void *keep_flushing(void *unused)
{
    inside_cupti = true;
    relax_capture_mode();
    const char *problem = NULL;
    for (unsigned tick = 1; !problem && !is_taken && request != STOP && recorder_is_on(); tick++) {
        sleep_one_tick();
        if (request == FLUSH) {
            cupti.cuptiActivityFlushAll(CUPTI_FORCED);
            atomic_compare_exchange_strong(&request, &(enum request){FLUSH}, NO_REQUEST);
        } else if (tick % TICKS_PER_FLUSH == 0 && delivered < launched) {
            problem = PROBLEM(cuptiActivityFlushAll, has_stalled() ? CUPTI_FORCED : 0);
        }
    }
    disconnect();
    if (problem || is_taken)
        note_state(problem ?: TAKEN);
    state = STOPPED;
    return unused;
}

static void ask(enum request wanted)
{
    if (state != RUNNING || inside_cupti || owner != getpid())
        return;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (request != STOP)
        request = wanted;
    for (int waited = 0; state == RUNNING && request != NO_REQUEST && waited < LONGEST_WAIT_MS; waited += TICK_MS)
        sleep_one_tick();
    pthread_setcancelstate(cancellation, NULL);
}

void gpu_time_flush(void)
{
    ask(FLUSH);
}

void gpu_time_give_way(void)
{
    if (inside_cupti)
        return;
    is_taken = true;
    ask(STOP);
}

/* Registered after the driver's and CUPTI's own exit handlers, this runs before them. */
static void stop_at_exit(void)
{
    ask(STOP);
}

static const char *connect(void)
{
    const char *problem = is_taken ? TAKEN : cupti_open(&cupti) ?: PROBLEM(cuptiSubscribe, &subscriber, on_call, NULL);
    if (problem)
        return problem;
    problem = PROBLEM(cuptiEnableCallback, true, subscriber, CUPTI_DRIVER_CALLS, CUPTI_GRAPH_LAUNCH);
    problem = problem ?: PROBLEM(cuptiEnableCallback, true, subscriber, CUPTI_DRIVER_CALLS, CUPTI_GRAPH_LAUNCH_PTSZ);
    problem = problem ?: PROBLEM(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
    problem = problem ?: PROBLEM(cuptiActivityEnable, CUPTI_GRAPH_RUNS);
    owner = getpid();
    state = problem ? STOPPED : RUNNING;
    problem = problem ?: own_thread_start(keep_flushing) ? NULL : "no thread could be started";
    if (problem)
        disconnect();
    else
        atexit(stop_at_exit);
    return problem;
}

void gpu_time_start(void)
{
    /* CUPTI allocates and waits as it starts, which would break a capture. */
    if (LIKELY(state != NOT_STARTED) || any_capture_is_open() || inside_cupti)
        return;
    const char *setting = getenv("GRAPHWATCH_GPU_TIME");
    if (!setting || !*setting || !strcmp(setting, "0")) {
        state = STOPPED;
        return;
    }
    pthread_mutex_lock(&starting);
    inside_cupti = true;
    if (state == NOT_STARTED) {
        const char *problem = connect();
        note_state(problem);
        if (problem)
            state = STOPPED;
    }
    inside_cupti = false;
    pthread_mutex_unlock(&starting);
}
