#include "own_thread.h"

#include "base/signal_mask.h"

#include <pthread.h>

/* The thread inherits a mask that blocks everything. */
bool own_thread_start(void *(*run)(void *))
{
    pthread_t thread;
    uint64_t before = change_signal_mask(SIG_SETMASK, ALL_SIGNALS);
    bool has_started = !pthread_create(&thread, NULL, run, NULL);
    if (has_started)
        pthread_detach(thread);
    change_signal_mask(SIG_SETMASK, before);
    return has_started;
}
