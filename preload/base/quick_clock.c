/* Asking the system waits for all earlier instructions, which costs as much as the rest of a record. So each thread
 * asks only now and then, and counts the processor's ticks in between. A counter that jumps, as when the thread moves
 * to a processor that disagrees, leaves the window and has the system asked again. */
#include "quick_clock.h"

#include "shim.h"

#include <time.h>

static THREAD_LOCAL uint64_t last_us;

static uint64_t system_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

uint64_t quick_clock_last_us(void)
{
    return last_us;
}

#ifdef __x86_64__

/* The window is about 0.2 ms. A reading that took longer than SLOWEST_READING was interrupted. */
enum { WINDOW_TICKS = 1 << 19, SLOWEST_READING = 1 << 10, LONGEST_BASE_NS = 1 << 30, RATE_SHIFT = 32 };

static THREAD_LOCAL struct {
    uint64_t ticks, ns;
    uint64_t rate; /* nanoseconds a tick, shifted; 0 while it is unknown */
} anchor;

static __attribute__((noinline)) uint64_t ask_system(uint64_t ticks_before)
{
    uint64_t ns = system_ns(), ticks = __builtin_ia32_rdtsc();
    if (ticks - ticks_before > SLOWEST_READING || ticks - anchor.ticks < WINDOW_TICKS)
        return ns;
    if (ns - anchor.ns < LONGEST_BASE_NS)
        anchor.rate = ((ns - anchor.ns) << RATE_SHIFT) / (ticks - anchor.ticks);
    anchor.ticks = ticks;
    anchor.ns = ns;
    return ns;
}

uint64_t quick_clock_us(void)
{
    uint64_t ticks = __builtin_ia32_rdtsc(), elapsed = ticks - anchor.ticks;
    bool in_window = elapsed < WINDOW_TICKS && anchor.rate;
    return last_us = (LIKELY(in_window) ? anchor.ns + (elapsed * anchor.rate >> RATE_SHIFT) : ask_system(ticks)) / 1000;
}

#else

uint64_t quick_clock_us(void)
{
    return last_us = system_ns() / 1000;
}

#endif
