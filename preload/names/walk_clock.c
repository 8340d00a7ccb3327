#include "walk_clock.h"

#include "trace/state.h"

#include <time.h>

static uint64_t began, thread_time_before, lost;

static uint64_t thread_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

void walk_clock_start(void)
{
    began = recorder_now();
    thread_time_before = thread_time();
    lost = 0;
}

/* Some sandboxes count a thread's time in whole ticks, which may be more than has passed. */
uint64_t walk_clock_now(void)
{
    uint64_t own = thread_time() - thread_time_before, passed = recorder_now() - began;
    lost = own < passed ? passed - own : 0;
    return passed - lost;
}

bool walk_clock_is_past(uint64_t deadline)
{
    return recorder_now() - began - lost > deadline && walk_clock_now() > deadline;
}
