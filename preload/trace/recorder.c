#include "recorder.h"

#include "base/hot_path.h"
#include "base/settings.h"
#include "definitions.h"
#include "digest.h"
#include "job_signals.h"
#include "trace_stop.h"
#include "writer.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* An epoch is this many times as long as the state that opens it, so restating takes a bounded share of the file. */
enum { EPOCH_LENGTH_PER_STATE = 16 };
/* But several must fit under the size cap. */
enum { LEAST_EPOCHS_UNDER_CAP = 12 };
enum { EXIT_WAIT_MS = 200, FLUSH_GAP_US = 100000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct recorder_callbacks *above;
static uint32_t epoch_last_chunk;
static uint64_t next_flush;
static pid_t owner;

static inline void write_queued(enum queue_wait timeout)
{
    if (queue_is_empty())
        return;
    if (LIKELY(trace_file_is_intact(&trace)))
        above->write_queued(timeout);
    else
        recorder_give_up(STOP_CONTENTS_LOST);
}

static void stamp(void)
{
    encoder_stamp(recorder_quick_now(), recorder_thread());
}

static void open_epoch(void)
{
    uint32_t chunks_before = trace.main.chunks - 1;
    struct record_progress progress = recorder_progress();
    digest_begin_state(trace.main.epoch);
    EMIT(epoch_begin, .index = trace.main.epoch);
    emit_progress(&progress);
    EMIT(peaks, .allocated = totals.peak_allocated, .reserved = totals.peak_reserved);
    above->restate();
    digest_end_state();
    uint32_t state = trace.main.chunks - chunks_before, room = trace.most_slots / LEAST_EPOCHS_UNDER_CAP;
    uint32_t length = EPOCH_LENGTH_PER_STATE * state < room ? EPOCH_LENGTH_PER_STATE * state : room;
    epoch_last_chunk = chunks_before + (length > state ? length : state + 1);
}

static void write_news(void)
{
    if (UNLIKELY(__atomic_load_n(&recorder_has_news, __ATOMIC_RELAXED)) &&
        __atomic_exchange_n(&recorder_has_news, false, __ATOMIC_ACQUIRE))
        above->write_news();
}

static void close_epoch(void)
{
    write_news();
    above->flush();
    emit_epoch_end(&totals);
}

/* Call it with the lock just taken. It gives that back if recording has stopped. */
static bool catch_up(enum queue_wait timeout)
{
    if (UNLIKELY(!recorder_is_on())) {
        recorder_leave();
        return false;
    }
    write_queued(timeout);
    stamp();
    write_news();
    if (UNLIKELY(trace.main.chunks >= epoch_last_chunk) &&
        (trace.main.chunks > epoch_last_chunk || trace.main.cursor > trace.main.limit - TRACE_CHUNK_SIZE / 8)) {
        close_epoch();
        encoder_next_epoch(!trace.head_is_closed && trace.main.chunks >= trace.most_slots / HEAD_SHARE);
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

/* Writes what is queued, unless that would mean waiting for another thread. */
static __attribute__((noinline)) void write_batch(void)
{
    recorder_mark_thread(true);
    if (pthread_mutex_trylock(&lock))
        recorder_mark_thread(false);
    else if (catch_up(QUEUE_NEVER_WAIT))
        recorder_leave();
}

static RARE void write_at_once(struct queued_event *event, queue_visitor *write)
{
    if (!recorder_enter())
        return;
    event->thread = recorder_thread();
    write(event);
    recorder_leave();
}

void recorder_end_event(struct queued_event *event, const struct queued_event *spare, queue_visitor *write)
{
    if (UNLIKELY(event == spare))
        write_at_once(event, write);
    else if (UNLIKELY(queue_publish(event)))
        write_batch();
}

void recorder_flush(void)
{
    if (!(trace.is_buffered || __atomic_load_n(&recorder_has_news, __ATOMIC_RELAXED)) || !recorder_enter())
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
    encoder_flush();
}

void recorder_leave(void)
{
    if (UNLIKELY(trace.is_buffered))
        flush_if_due();
    pthread_mutex_unlock(&lock);
    recorder_mark_thread(false);
}

void recorder_note_heartbeat(void)
{
    above->note_heartbeat();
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

static void give_up_for_memory(void)
{
    recorder_give_up(ENOMEM);
}

static bool create_trace(void)
{
    char stem[PATH_MAX];
    if (!settings_want_this_rank() || !settings_prepare_output(stem))
        return false;
    recorder_catch_bus_errors();
    int error = trace_file_create(&trace, stem, settings_most_bytes());
    if (error) {
        say("not recording: cannot create %s: %s. Set GRAPHWATCH_OUTPUT to a folder that can be written", trace.path,
            strerror(error));
        return false;
    }
    recorder_start_clock();
    containers_on_no_memory(give_up_for_memory);
    owner = getpid();
    queue_open(trace.queue);
    if (trace.is_buffered)
        say("%s cannot be mapped, so a process that is killed loses its last records; a local folder is better",
            trace.path);
    return true;
}

bool recorder_open(const struct recorder_callbacks *callbacks)
{
    recorder_mark_thread(true);
    pthread_mutex_lock(&lock);
    bool first = recorder_change_state(RECORDER_IDLE, RECORDER_STARTING);
    if (first) {
        above = callbacks;
        recorder_change_state(RECORDER_STARTING, create_trace() ? RECORDER_ON : RECORDER_OFF);
    }
    if (first && recorder_is_on()) {
        stamp();
        open_epoch();
        above->describe();
    }
    recorder_leave();
    return first && recorder_is_on();
}

static bool lock_before_exit(void)
{
    for (int waited = 0; !thread_is_recording && waited < EXIT_WAIT_MS; waited++) {
        if (!pthread_mutex_trylock(&lock))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return false;
}

static void finish_records(void)
{
    recorder_mark_thread(true);
    write_queued(QUEUE_WAIT_BRIEFLY);
    stamp();
    close_epoch();
    int error = recorder_change_state(RECORDER_ON, RECORDER_OFF) ? trace_file_finish(&trace) : 0;
    if (error == STOP_CONTENTS_LOST || error == ENOENT || error == ESTALE)
        recorder_tell_of_stop(error);
    recorder_leave();
}

static void write_ending(int exit_status)
{
    trace.header->end_us = recorder_now();
    trace.header->exit_status = exit_status & 0xff;
    __atomic_store_n(&trace.header->ending, ENDING_EXIT, __ATOMIC_RELEASE);
}

void recorder_close(int exit_status)
{
    if (owner != getpid()) /* also the child of vfork, which shares our memory */
        return;
    thread_takes_bus_errors = false; /* this may be a signal handler, with a mask of its own */
    if (thread_is_recording)
        bus_errors_unblock();
    if (recorder_is_on() && lock_before_exit())
        finish_records();
    IN_HEADER(write_ending(exit_status));
    if (trace.is_buffered && !recorder_is_on())
        trace_file_flush(&trace);
}

void recorder_leave_to_parent(void)
{
    if (recorder_state == RECORDER_IDLE)
        return;
    recorder_set_state(RECORDER_OFF);
    job_signals_leave();
    bus_errors_forget_mappings();
    trace_file_leave_to_parent(&trace);
}
