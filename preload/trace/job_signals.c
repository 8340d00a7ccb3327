#include "job_signals.h"

#include "base/signal_mask.h"
#include "lookup/real_functions.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_WATCHES = 2 };

static struct front {
    const struct signal_watch *watch;
    struct sigaction jobs_action; /* under the lock */
} fronts[MOST_WATCHES];

static int (*real_sigaction)(int, const struct sigaction *, struct sigaction *);
static pid_t owner;
static bool is_locked;

void send_signal_again(const siginfo_t *info, bool to_this_thread)
{
    long thread = syscall(SYS_gettid);
    if (to_this_thread)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, info->si_signo, info);
    else
        syscall(SYS_rt_sigqueueinfo, thread, info->si_signo, info);
}

bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && info->si_code != SI_KERNEL && info->si_code != BUS_MCEERR_AO;
}

/* Handlers take it too, so none may run in a thread that holds it. */
static uint64_t lock(void)
{
    uint64_t mask = change_signal_mask(SIG_SETMASK, ALL_SIGNALS);
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
        sched_yield();
    return mask;
}

static void unlock(uint64_t mask)
{
    __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    change_signal_mask(SIG_SETMASK, mask);
}

static struct front *front_of(int signal)
{
    for (struct front *front = fronts; front < fronts + MOST_WATCHES; front++) {
        const struct signal_watch *watch = __atomic_load_n(&front->watch, __ATOMIC_ACQUIRE);
        if (watch && watch->signal == signal)
            return front;
    }
    return NULL;
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool stays_out(const struct front *front)
{
    return front->watch->needs_jobs_handler && !has_handler(&front->jobs_action);
}

static void handle(int signal, siginfo_t *info, void *context);

static void stand_in_front(const struct front *front)
{
    struct sigaction ours =
        has_handler(&front->jobs_action) ? front->jobs_action : (struct sigaction){.sa_flags = SA_RESTART | SA_ONSTACK};
    ours.sa_sigaction = handle;
    ours.sa_flags = (int)((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    real_sigaction(front->watch->signal, stays_out(front) ? &front->jobs_action : &ours, NULL);
}

static struct sigaction take_jobs_action(struct front *front)
{
    uint64_t mask = lock();
    struct sigaction action = front->jobs_action;
    if (has_handler(&action) && action.sa_flags & SA_RESETHAND) {
        front->jobs_action.sa_handler = SIG_DFL;
        stand_in_front(front);
    }
    unlock(mask);
    return action;
}

/* Returns the job's action if it has a handler that must now be called. */
static struct sigaction deal_with(struct front *front, const siginfo_t *info)
{
    static const struct sigaction none = {.sa_handler = SIG_DFL};
    if (front->watch->takes(info))
        return none;
    struct sigaction action = take_jobs_action(front);
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_fault(info))) {
        /* It arrives as the handler returns, so a core dump shows the job's own place. */
        real_sigaction(front->watch->signal, &none, NULL);
        send_signal_again(info, true);
    }
    return action;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    struct front *front = front_of(signal);
    if (!front)
        return;
    int kept_error = errno;
    struct sigaction action = deal_with(front, info);
    errno = kept_error;
    if (has_handler(&action) && action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else if (has_handler(&action))
        action.sa_handler(signal);
}

__attribute__((constructor)) static void find_sigaction(void)
{
    real_sigaction = find_next("sigaction");
}

void job_signals_watch(const struct signal_watch *watch)
{
    if (!real_sigaction) /* CUDA is used by a constructor that runs before ours */
        find_sigaction();
    uint64_t mask = lock();
    struct front *front = fronts[0].watch ? &fronts[1] : &fronts[0];
    __atomic_store_n(&owner, getpid(), __ATOMIC_RELAXED);
    __atomic_store_n(&front->watch, watch, __ATOMIC_RELEASE);
    real_sigaction(watch->signal, NULL, &front->jobs_action);
    if (!stays_out(front))
        stand_in_front(front);
    unlock(mask);
}

bool job_signals_are_watched(void)
{
    return __atomic_load_n(&owner, __ATOMIC_RELAXED);
}

/* A library that goes past the wrappers may have taken our place, and may pass signals on to us. It is left there. */
static bool put_jobs_action_in_force(const struct front *front)
{
    struct sigaction current;
    if (real_sigaction(front->watch->signal, NULL, &current))
        return false;
    return current.sa_sigaction == handle ? !real_sigaction(front->watch->signal, &front->jobs_action, NULL)
                                          : stays_out(front);
}

void job_signals_leave(void)
{
    for (const struct front *front = fronts; owner && front < fronts + MOST_WATCHES && front->watch; front++)
        put_jobs_action_in_force(front);
    owner = 0;
    is_locked = false;
}

/* A library behind the shim, such as a sanitizer's, may make its `signal` out of `sigaction`. */
static THREAD_LOCAL bool is_aside;

/* The child of vfork shares our memory, but has actions of its own. */
struct stepping_aside job_signals_step_aside(int signal)
{
    struct front *front = front_of(signal);
    if (!front || is_aside || __atomic_load_n(&owner, __ATOMIC_RELAXED) != getpid())
        return (struct stepping_aside){0};
    uint64_t mask = lock();
    if ((is_aside = put_jobs_action_in_force(front)))
        return (struct stepping_aside){front, mask};
    unlock(mask);
    return (struct stepping_aside){0};
}

void job_signals_step_back(struct stepping_aside aside)
{
    if (!aside.front)
        return;
    real_sigaction(aside.front->watch->signal, NULL, &aside.front->jobs_action);
    if (!stays_out(aside.front))
        stand_in_front(aside.front);
    is_aside = false;
    unlock(aside.mask);
}
