/* A thread's mask of signals, as the kernel has it. libc's functions for that are wrapped, further up. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
/* But for the two that libc keeps for itself. */
#define ALL_SIGNALS (~(SIGNAL_BIT(32) | SIGNAL_BIT(33)))

/* Returns the mask as it was. */
static inline uint64_t change_signal_mask(int how, uint64_t signals)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}
