#include "heartbeat.h"

#include "own_thread.h"
#include "recorder.h"

#include <sys/prctl.h>
#include <time.h>

enum { WANTED = 1, RUNNING = 2 };

static unsigned state;

bool heartbeat_is_wanted(void)
{
    return __atomic_load_n(&state, __ATOMIC_RELAXED) & WANTED;
}

static bool stop_if_unwanted(void)
{
    unsigned unwanted = RUNNING;
    return __atomic_compare_exchange_n(&state, &unwanted, 0, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

static void *beat(void *unused)
{
    prctl(PR_SET_NAME, "graphwatch");
    while (recorder_is_on() && !stop_if_unwanted()) {
        IN_HEADER(__atomic_store_n(&trace.header->alive_us, recorder_now(), __ATOMIC_RELAXED));
        recorder_flush();
        recorder_note_heartbeat();
        nanosleep(&(struct timespec){.tv_nsec = TRACE_HEARTBEAT_US * 1000L}, NULL);
    }
    return unused;
}

void heartbeat_want(bool wanted)
{
    if (!wanted)
        __atomic_fetch_and(&state, ~WANTED, __ATOMIC_ACQ_REL);
    else if (!(__atomic_fetch_or(&state, WANTED | RUNNING, __ATOMIC_ACQ_REL) & RUNNING) && !own_thread_start(beat))
        __atomic_fetch_and(&state, ~RUNNING, __ATOMIC_ACQ_REL);
}
