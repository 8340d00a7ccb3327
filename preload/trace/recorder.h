/* The life of the trace, from the first CUDA call to the exit, and the lock that gives its records one order. */
#pragma once

#include "base/shim.h"
#include "trace_format.h"

enum recorder_state { RECORDER_IDLE, RECORDER_STARTING, RECORDER_ON, RECORDER_OFF };
extern enum recorder_state recorder_state;

/* What the process has done so far. Needs the lock. */
extern struct record_epoch_end totals;

static inline bool recorder_is_on(void)
{
    return __atomic_load_n(&recorder_state, __ATOMIC_ACQUIRE) == RECORDER_ON;
}

/* For good. */
static inline bool recorder_is_off(void)
{
    return __atomic_load_n(&recorder_state, __ATOMIC_ACQUIRE) == RECORDER_OFF;
}

bool recorder_start(void);

/* Opens the trace on first use. False means that calls are only passed through. */
static inline bool recorder_ready(void)
{
    return LIKELY(recorder_is_on()) || recorder_start();
}

/* Takes the lock, writes what is queued, and stamps the records that follow with the time and the thread. False: do not
 * record. */
bool recorder_enter(void);
void recorder_leave(void);
/* Writes what is queued, unless that would mean waiting for another thread. */
void recorder_write_batch(void);

/* It holds the lock or a ticket of the queue. A signal handler may call CUDA or _exit on top of that. */
extern THREAD_LOCAL bool thread_is_recording;

static inline void recorder_mark_thread(bool is_recording)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread_is_recording = is_recording;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Makes sure that what was recorded is in the file, as it always is unless the trace is buffered. */
void recorder_flush(void);
/* Needs the lock. */
struct record_progress recorder_progress(void);

/* Stops recording for good, with or without the lock. `error` is an errno value. */
void recorder_give_up(int error);
/* Notes, and says once, that something is hidden from the shim. The reason is copied. */
void recorder_note_loss(const char *reason);

/* Microseconds since the start of the trace. The second may be a little off. */
uint64_t recorder_now(void);
uint64_t recorder_quick_now(void);
uint32_t recorder_thread(void);
