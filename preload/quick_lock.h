/* A lock for sections of some tens of nanoseconds. Taking it is one exchange and giving it back one store, since no
 * waiter is ever woken: they look again by themselves. All zeros is a free one. */
#pragma once

#include "shim.h"

struct quick_lock {
    bool is_held;
};

void quick_lock_wait(struct quick_lock *lock);

static inline bool quick_lock_try(struct quick_lock *lock)
{
    return !__atomic_exchange_n(&lock->is_held, true, __ATOMIC_ACQUIRE);
}

static inline void quick_lock_take(struct quick_lock *lock)
{
    if (UNLIKELY(!quick_lock_try(lock)))
        quick_lock_wait(lock);
}

static inline void quick_lock_release(struct quick_lock *lock)
{
    __atomic_store_n(&lock->is_held, false, __ATOMIC_RELEASE);
}
