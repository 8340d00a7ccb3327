#include "recorder.h"

#include "base/hot_path.h"
#include "base/quick_clock.h"
#include "base/settings.h"
#include "definitions.h"
#include "device/device_memory.h"
#include "digest.h"
#include "graphs/graphs.h"
#include "hooks/missed_calls.h"
#include "kernels/eager.h"
#include "kernels/eager_names.h"
#include "lookup/real_functions.h"
#include "memory/memory.h"
#include "memory/tensors.h"
#include "nccl/collectives.h"
#include "nvtx/ranges.h"
#include "process/process_info.h"
#include "python/python_stack.h"
#include "queue.h"
#include "stack/native_stack.h"
#include "stack/stacks.h"
#include "writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* An epoch is this many times as long as the state that opens it, so restating takes a bounded share of the file. */
enum { EPOCH_LENGTH_PER_STATE = 16 };
/* But several must fit under the size cap. */
enum { LEAST_EPOCHS_UNDER_CAP = 12 };
enum { EXIT_PATIENCE_MS = 200, FLUSH_GAP_US = 100000 };

enum recorder_state recorder_state FREQUENT_DATA;
struct record_epoch_end totals;
THREAD_LOCAL bool thread_is_recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t started_at FREQUENT_DATA;
static uint32_t epoch_last_chunk;
static uint64_t next_flush;
static pid_t owner;
static THREAD_LOCAL uint32_t thread_id;
static void (*real_exit)(int);

uint64_t recorder_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ull + now.tv_nsec / 1000 - started_at;
}

static void set_state(enum recorder_state state)
{
    __atomic_store_n(&recorder_state, state, __ATOMIC_RELEASE);
}

static bool change_state(enum recorder_state from, enum recorder_state to)
{
    return __atomic_compare_exchange_n(&recorder_state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

uint64_t recorder_quick_now(void)
{
    uint64_t now = quick_clock_us();
    return now > started_at ? now - started_at : 0;
}

uint32_t recorder_thread(void)
{
    return LIKELY(thread_id) ? thread_id : (thread_id = syscall(SYS_gettid));
}

static void stamp(void)
{
    writer_stamp(recorder_quick_now(), recorder_thread());
}

struct record_progress recorder_progress(void)
{
    return (struct record_progress){totals.launches, totals.eager_kernels, totals.tensor_events, totals.collectives};
}

static void open_epoch(void)
{
    uint32_t chunks_before = trace.main.chunks - 1;
    struct record_progress progress = recorder_progress();
    stacks_begin_epoch();
    digest_begin_state(trace.main.chunk->epoch);
    EMIT(epoch_begin, .index = trace.main.chunk->epoch);
    emit_progress(&progress);
    EMIT(peaks, .allocated = totals.peak_allocated, .reserved = totals.peak_reserved);
    memory_restate();
    tensors_restate();
    graphs_restate();
    nccl_restate();
    ranges_restate();
    device_memory_restate();
    digest_end_state();
    uint32_t state = trace.main.chunks - chunks_before, room = trace.most_slots / LEAST_EPOCHS_UNDER_CAP;
    uint32_t length = EPOCH_LENGTH_PER_STATE * state < room ? EPOCH_LENGTH_PER_STATE * state : room;
    epoch_last_chunk = chunks_before + (length > state ? length : state + 1);
}

static void close_epoch(void)
{
    eager_flush();
    eager_names_write();
    emit_epoch_end(&totals);
}

/* Call it with the lock just taken. It gives that back if recording has stopped. */
static bool catch_up(enum queue_patience patience)
{
    if (UNLIKELY(!recorder_is_on())) {
        recorder_leave();
        return false;
    }
    queue_write(patience);
    stamp();
    if (UNLIKELY(trace.main.chunks >= epoch_last_chunk) &&
        (trace.main.chunks > epoch_last_chunk || trace.main.cursor > trace.main.limit - TRACE_CHUNK_SIZE / 8)) {
        close_epoch();
        writer_next_epoch(!trace.head_is_closed && trace.main.chunks >= trace.most_slots / HEAD_SHARE);
        open_epoch();
    }
    return true;
}

__attribute__((noinline)) bool recorder_enter(void)
{
    if (UNLIKELY(!recorder_is_on() || thread_is_recording))
        return false;
    recorder_mark_thread(true);
    pthread_mutex_lock(&lock);
    return catch_up(QUEUE_WAIT);
}

__attribute__((noinline)) void recorder_write_batch(void)
{
    recorder_mark_thread(true);
    if (pthread_mutex_trylock(&lock))
        recorder_mark_thread(false);
    else if (catch_up(QUEUE_NEVER_WAIT))
        recorder_leave();
}

void recorder_flush(void)
{
    if (!trace.is_buffered || !recorder_enter())
        return;
    next_flush = 0;
    recorder_leave();
}

static __attribute__((noinline)) void flush_if_due(void)
{
    uint64_t now = recorder_now();
    if (!recorder_is_on() || now < next_flush)
        return;
    next_flush = now + FLUSH_GAP_US;
    writer_flush();
}

void recorder_leave(void)
{
    if (UNLIKELY(trace.is_buffered))
        flush_if_due();
    pthread_mutex_unlock(&lock);
    recorder_mark_thread(false);
}

void recorder_give_up(int error)
{
    if (!change_state(RECORDER_ON, RECORDER_OFF))
        return;
    trace.header->stop_errno = error;
    if (trace.is_buffered && thread_is_recording)
        trace_file_flush(&trace);
    say("recording stopped, and the job runs on: %s: %s", trace.path, strerror(error));
}

void recorder_note_loss(const char *reason)
{
    static bool said;
    if (!recorder_enter())
        return;
    EMIT(loss, .reason = intern_string(reason));
    bool first = !said;
    said = true;
    recorder_leave();
    if (first)
        say("%s", reason);
}

/* CUDA cannot be used in the child of a process that has used it, so such a child has nothing to record. */
static void abandon_in_child(void)
{
    if (recorder_state != RECORDER_IDLE)
        set_state(RECORDER_OFF);
}

static bool create_trace(void)
{
    char stem[PATH_MAX];
    if (!settings_want_this_rank() || !settings_prepare_output(stem))
        return false;
    int error = trace_file_create(&trace, stem, settings_most_bytes());
    if (error) {
        say("not recording: cannot create %s: %s. Set GRAPHWATCH_OUTPUT to a folder that can be written", trace.path,
            strerror(error));
        return false;
    }
    started_at = recorder_now();
    owner = getpid();
    queue_open(trace.queue);
    if (trace.is_buffered)
        say("%s cannot be mapped, so a process that is killed loses its last records; a local folder is better",
            trace.path);
    return true;
}

/* The loader is called before the lock is taken, and the lock is not held for long, so that a thread which
 * arrives from a library's constructor cannot deadlock with the one that is starting. */
RARE bool recorder_start(void)
{
    if (recorder_is_off() || thread_is_recording)
        return false;
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    python_stack_prepare();
    native_stack_prepare();
    recorder_mark_thread(true);
    pthread_mutex_lock(&lock);
    bool first = change_state(RECORDER_IDLE, RECORDER_STARTING);
    if (first)
        set_state(create_trace() ? RECORDER_ON : RECORDER_OFF);
    if (first && recorder_is_on()) {
        stamp();
        open_epoch();
        describe_process();
    }
    recorder_leave();
    if (first && recorder_is_on()) {
        describe_libraries();
        report_hidden_calls();
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return recorder_is_on();
}

static bool lock_before_exit(void)
{
    for (int waited = 0; !thread_is_recording && waited < EXIT_PATIENCE_MS; waited++) {
        if (!pthread_mutex_trylock(&lock))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return false;
}

/* No signal handler is installed, since that would change the program: a trace with no ending was killed. */
static void record_exit(int status, void *unused)
{
    (void)unused;
    if (owner != getpid()) /* also the child of vfork, which shares our memory */
        return;
    if (recorder_is_on() && lock_before_exit()) {
        recorder_mark_thread(true);
        queue_write(QUEUE_WAIT_BRIEFLY);
        stamp();
        close_epoch();
        set_state(RECORDER_OFF);
        trace_file_finish(&trace);
        recorder_leave();
    }
    trace.header->end_us = recorder_now();
    trace.header->exit_status = status & 0xff;
    __atomic_store_n(&trace.header->ending, ENDING_EXIT, __ATOMIC_RELEASE);
    if (trace.is_buffered && !recorder_is_on())
        trace_file_flush(&trace);
}

/* Python's multiprocessing, among others, leaves through _exit, which runs no exit handlers. */
EXPORT void _exit(int status)
{
    record_exit(status, NULL);
    if (real_exit)
        real_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status)
{
    _exit(status);
}

/* Registered this early, record_exit runs after the program's own exit handlers and destructors. */
__attribute__((constructor)) static void watch_process(void)
{
    real_exit = (void (*)(int))find_next("_exit");
    on_exit(record_exit, NULL);
    pthread_atfork(NULL, NULL, abandon_in_child);
}
