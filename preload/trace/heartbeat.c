#include "heartbeat.h"

#include "recorder.h"

#include <pthread.h>
#include <signal.h>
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
        nanosleep(&(struct timespec){.tv_nsec = TRACE_HEARTBEAT_US * 1000L}, NULL);
    }
    return unused;
}

/* The thread inherits a mask that blocks everything, so it takes none of the program's signals. */
static void start(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, beat, NULL))
        __atomic_fetch_and(&state, ~RUNNING, __ATOMIC_ACQ_REL);
    else
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void heartbeat_want(bool wanted)
{
    if (!wanted)
        __atomic_fetch_and(&state, ~WANTED, __ATOMIC_ACQ_REL);
    else if (!(__atomic_fetch_or(&state, WANTED | RUNNING, __ATOMIC_ACQ_REL) & RUNNING))
        start();
}
