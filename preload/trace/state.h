/* Whether the shim is recording, into which file, and since when. */
#pragma once

#include "bus_errors.h"
#include "trace_file.h"

enum recorder_state { RECORDER_IDLE, RECORDER_STARTING, RECORDER_ON, RECORDER_OFF };
extern enum recorder_state recorder_state;

/* These need the recorder's lock. The totals are what the process has done so far. */
extern struct trace_file trace;
extern struct record_epoch_end totals;
struct record_progress recorder_progress(void);

static inline uint64_t recorder_work_clock(void)
{
    return totals.launches + totals.tensor_events + totals.collectives;
}

static inline bool recorder_is_on(void)
{
    return __atomic_load_n(&recorder_state, __ATOMIC_ACQUIRE) == RECORDER_ON;
}

/* For good. */
static inline bool recorder_is_off(void)
{
    return __atomic_load_n(&recorder_state, __ATOMIC_ACQUIRE) == RECORDER_OFF;
}

/* For code that cannot take the lock, such as a signal handler: the next thread that does will ask what is new. */
extern bool recorder_has_news;

static inline void recorder_announce_news(void)
{
    __atomic_store_n(&recorder_has_news, true, __ATOMIC_RELEASE);
}

void recorder_set_state(enum recorder_state state);
bool recorder_change_state(enum recorder_state from, enum recorder_state to);
/* Stops recording for good, with or without the lock. `error` is an errno value. */
void recorder_give_up(int error);

/* From here on, a mapping of the trace that loses its file stops the recording and not the job. */
void recorder_catch_bus_errors(void);
/* Says once why the trace is not whole. */
void recorder_tell_of_stop(int error);

/* It holds the lock or a ticket of the queue. A signal handler may call CUDA or _exit on top of that. Only a thread
 * that is so marked touches the trace's mappings. */
extern THREAD_LOCAL bool thread_is_recording;

static inline void recorder_mark_thread(bool is_recording)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread_is_recording = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (UNLIKELY(!thread_takes_bus_errors))
        is_recording ? bus_errors_unblock() : bus_errors_block_again();
    thread_is_recording = is_recording;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* For a store into the header, with or without the lock. */
#define IN_HEADER(statements) \
    do { \
        bool was_marked = thread_is_recording; \
        if (!was_marked) \
            recorder_mark_thread(true); \
        if (trace_file_is_intact(&trace)) { \
            statements; \
        } \
        if (!was_marked) \
            recorder_mark_thread(false); \
    } while (0)

void recorder_start_clock(void);
/* Microseconds since the start of the trace. The second may be a little off. */
uint64_t recorder_now(void);
uint64_t recorder_quick_now(void);
uint32_t recorder_thread(void);
