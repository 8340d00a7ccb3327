#include "quick_lock.h"

#include "frequent.h"
#include "quick_clock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 100, SHORTEST_NAP_NS = 10000, LONGEST_NAP_NS = 1000000 };
/* Threads that meet this often would spend their time passing cache lines to and fro, and do better to take turns. */
enum { CROWDED_US = 4 };

static bool spin(struct quick_lock *lock)
{
    for (int i = 0; i < SPINS; i++) {
        if (!__atomic_load_n(&lock->is_held, __ATOMIC_RELAXED) && quick_lock_try(lock))
            return true;
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb");
#endif
    }
    return false;
}

/* libc's nanosleep is a cancellation point. */
static void nap(long nanoseconds)
{
    int kept_error = errno;
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = nanoseconds}, NULL);
    errno = kept_error;
}

RARE void quick_lock_wait(struct quick_lock *lock)
{
    static THREAD_LOCAL uint64_t crowded_until;
    uint64_t now = quick_clock_us();
    bool is_crowded = now < crowded_until;
    crowded_until = now + CROWDED_US;
    if (!is_crowded && spin(lock))
        return;
    long nanoseconds = SHORTEST_NAP_NS;
    do {
        nap(nanoseconds);
        nanoseconds = 2 * nanoseconds < LONGEST_NAP_NS ? 2 * nanoseconds : LONGEST_NAP_NS;
    } while (!spin(lock));
}
