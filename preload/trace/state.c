#include "state.h"

#include "base/hot_path.h"
#include "base/quick_clock.h"
#include "trace_stop.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum recorder_state recorder_state HOT_DATA;
bool recorder_has_news HOT_DATA __attribute__((used));
struct trace_file trace;
struct record_epoch_end totals;
THREAD_LOCAL bool thread_is_recording;

static uint64_t started_at HOT_DATA;
static THREAD_LOCAL uint32_t thread_id;

void recorder_start_clock(void)
{
    started_at = recorder_now();
}

uint64_t recorder_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ull + now.tv_nsec / 1000 - started_at;
}

void recorder_set_state(enum recorder_state state)
{
    __atomic_store_n(&recorder_state, state, __ATOMIC_RELEASE);
}

bool recorder_change_state(enum recorder_state from, enum recorder_state to)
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

struct record_progress recorder_progress(void)
{
    return (struct record_progress){totals.launches, totals.eager_kernels, totals.tensor_events, totals.collectives};
}

void recorder_tell_of_stop(int error)
{
    static bool has_told;
    if (!__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
        say("recording stopped, and the job runs on: %s: %s", trace.path, trace_stop_reason(error));
}

static void note_stop(int error)
{
    IN_HEADER(trace.header->stop_errno = error);
    if (trace.is_buffered && thread_is_recording)
        trace_file_flush(&trace);
    recorder_tell_of_stop(error);
}

void recorder_give_up(int error)
{
    if (recorder_change_state(RECORDER_ON, RECORDER_OFF))
        note_stop(error);
}

static bool loss_ended_recording;

static void stop_for_loss(void)
{
    if (__atomic_exchange_n(&recorder_state, RECORDER_OFF, __ATOMIC_ACQ_REL) != RECORDER_OFF)
        __atomic_store_n(&loss_ended_recording, true, __ATOMIC_RELAXED);
}

static void tell_of_loss(void)
{
    if (__atomic_exchange_n(&loss_ended_recording, false, __ATOMIC_RELAXED) && trace.header)
        note_stop(STOP_CONTENTS_LOST);
}

void recorder_catch_bus_errors(void)
{
    bus_errors_catch(stop_for_loss, tell_of_loss);
    bus_errors_unblock();
}
