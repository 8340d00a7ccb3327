#include "bus_errors.h"

#include "base/hot_path.h"
#include "lookup/real_functions.h"
#include "trace_format.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The header, the two streams, and the slot that one of those is moving on to. */
enum { MOST_MAPPINGS = 4 };
/* Masks are the kernel's, and set without libc: its functions for that are wrapped. */
#define BUS_ERRORS (UINT64_C(1) << (SIGBUS - 1))
#define ALL_SIGNALS UINT64_MAX

THREAD_LOCAL bool thread_takes_bus_errors;
static THREAD_LOCAL volatile sig_atomic_t is_unblocking, had_loss, holds_signal;
static THREAD_LOCAL bool was_blocked;
static siginfo_t held_signal;

static void *mappings[MOST_MAPPINGS];
static void (*note_loss)(void), (*tell_of_loss)(void);
static int (*real_sigaction)(int, const struct sigaction *, struct sigaction *);
static pid_t owner;
static bool is_locked;
static struct sigaction jobs_action; /* under the lock */

static uint64_t change_mask(int how, uint64_t signals)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}

/* Handlers take it too, so none may run in a thread that holds it. */
static uint64_t lock(void)
{
    uint64_t mask = change_mask(SIG_SETMASK, ALL_SIGNALS);
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
        sched_yield();
    return mask;
}

static void unlock(uint64_t mask)
{
    __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    change_mask(SIG_SETMASK, mask);
}

static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && info->si_code != SI_KERNEL && info->si_code != BUS_MCEERR_AO;
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool replace_lost_mapping(const void *address)
{
    for (size_t i = 0; i < MOST_MAPPINGS; i++) {
        void *mapping = __atomic_load_n(&mappings[i], __ATOMIC_RELAXED);
        if (!mapping || (uintptr_t)address - (uintptr_t)mapping >= TRACE_CHUNK_SIZE)
            continue;
        note_loss();
        had_loss = true;
        thread_takes_bus_errors = false;
        return syscall(SYS_mmap, mapping, TRACE_CHUNK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0L) != -1;
    }
    return false;
}

/* With its sender and its cause as they were. */
static void send_again(const siginfo_t *info, bool to_this_thread)
{
    long thread = syscall(SYS_gettid);
    if (to_this_thread)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, SIGBUS, info);
    else
        syscall(SYS_rt_sigqueueinfo, thread, SIGBUS, info);
}

static void handle(int signal, siginfo_t *info, void *context);

/* Ours gets the mask and the stack that the job's would have got. */
static void stand_in_front(void)
{
    struct sigaction ours = has_handler(&jobs_action) ? jobs_action : (struct sigaction){.sa_flags = SA_RESTART | SA_ONSTACK};
    ours.sa_sigaction = handle;
    ours.sa_flags = (int)((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    real_sigaction(SIGBUS, &ours, NULL);
}

static struct sigaction take_jobs_action(void)
{
    uint64_t mask = lock();
    struct sigaction action = jobs_action;
    if (has_handler(&action) && action.sa_flags & SA_RESETHAND) {
        jobs_action.sa_handler = SIG_DFL;
        stand_in_front();
    }
    unlock(mask);
    return action;
}

/* Returns the job's action if it has a handler that must now be called. */
static struct sigaction deal_with(const siginfo_t *info)
{
    static const struct sigaction none = {.sa_handler = SIG_DFL};
    if (is_fault(info) && replace_lost_mapping(info->si_addr))
        return none;
    if (!is_fault(info) && is_unblocking) {
        held_signal = *info;
        holds_signal = true;
        return none;
    }
    struct sigaction action = take_jobs_action();
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_fault(info))) {
        /* It arrives as the handler returns, so a core dump shows the job's own place. */
        real_sigaction(SIGBUS, &none, NULL);
        send_again(info, true);
    }
    return action;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    int kept_error = errno;
    struct sigaction action = deal_with(info);
    errno = kept_error;
    if (!has_handler(&action))
        return;
    thread_takes_bus_errors = false; /* it may jump out, and leave the signal blocked */
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

__attribute__((constructor)) static void find_sigaction(void)
{
    real_sigaction = find_next("sigaction");
}

void bus_errors_catch(void (*on_loss)(void), void (*after_loss)(void))
{
    if (!real_sigaction) /* CUDA is used by a constructor that runs before ours */
        find_sigaction();
    note_loss = on_loss;
    tell_of_loss = after_loss;
    uint64_t mask = lock();
    __atomic_store_n(&owner, getpid(), __ATOMIC_RELAXED);
    real_sigaction(SIGBUS, NULL, &jobs_action);
    stand_in_front();
    unlock(mask);
}

/* A library that goes past the wrappers may have taken our place, and may pass signals on to us. It is left there. */
static bool put_jobs_action_in_force(void)
{
    struct sigaction current;
    return !real_sigaction(SIGBUS, NULL, &current) && current.sa_sigaction == handle &&
           !real_sigaction(SIGBUS, &jobs_action, NULL);
}

void bus_errors_leave_to_job(void)
{
    if (owner)
        put_jobs_action_in_force();
    owner = 0;
    is_locked = false;
    for (size_t i = 0; i < MOST_MAPPINGS; i++)
        mappings[i] = NULL;
}

static void swap_mapping(const void *old, void *new)
{
    for (size_t i = 0; i < MOST_MAPPINGS; i++)
        if (mappings[i] == old)
            return __atomic_store_n(&mappings[i], new, __ATOMIC_SEQ_CST);
}

void bus_errors_guard(void *mapping)
{
    swap_mapping(NULL, mapping);
}

void bus_errors_unguard(void *mapping)
{
    swap_mapping(mapping, NULL);
}

/* The child of vfork shares our memory, but has actions of its own. */
struct stepping_aside bus_errors_step_aside(int signal)
{
    if (signal != SIGBUS || __atomic_load_n(&owner, __ATOMIC_RELAXED) != getpid())
        return (struct stepping_aside){0};
    uint64_t mask = lock();
    bool did = put_jobs_action_in_force();
    if (!did)
        unlock(mask);
    return (struct stepping_aside){did, mask};
}

void bus_errors_step_back(struct stepping_aside aside)
{
    if (!aside.did)
        return;
    real_sigaction(SIGBUS, NULL, &jobs_action);
    stand_in_front();
    unlock(aside.mask);
}

/* A SIGBUS that somebody sent stays pending for a job that blocks it. */
static void stop_unblocking(void)
{
    is_unblocking = false;
    if (holds_signal) {
        holds_signal = false;
        send_again(&held_signal, held_signal.si_code == SI_TKILL);
    }
}

RARE void bus_errors_unblock(void)
{
    if (!__atomic_load_n(&owner, __ATOMIC_RELAXED))
        return;
    is_unblocking = true;
    was_blocked = change_mask(SIG_UNBLOCK, BUS_ERRORS) & BUS_ERRORS;
    thread_takes_bus_errors = !was_blocked;
    if (!was_blocked)
        stop_unblocking();
}

RARE void bus_errors_block_again(void)
{
    int kept_error = errno;
    if (had_loss) {
        had_loss = false;
        tell_of_loss();
    }
    if (was_blocked) {
        was_blocked = false;
        change_mask(SIG_BLOCK, BUS_ERRORS);
        stop_unblocking();
    }
    errno = kept_error;
}
