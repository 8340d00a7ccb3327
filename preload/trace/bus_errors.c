#include "bus_errors.h"

#include "base/hot_path.h"
#include "base/signal_mask.h"
#include "job_signals.h"
#include "trace_format.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The header, the two streams, and the slot that one of those is moving on to. */
enum { HEADER = 0, MOST_MAPPINGS = 4 };
#define BUS_ERRORS SIGNAL_BIT(SIGBUS)

THREAD_LOCAL bool thread_takes_bus_errors;
static THREAD_LOCAL volatile sig_atomic_t is_unblocking, had_loss, holds_signal;
static THREAD_LOCAL bool was_blocked;
static siginfo_t held_signal;

static void *mappings[MOST_MAPPINGS];
static void (*note_loss)(void), (*tell_of_loss)(void);

static bool replace_lost_mapping(const void *address)
{
    for (size_t i = 0; i < MOST_MAPPINGS; i++) {
        void *mapping = __atomic_load_n(&mappings[i], __ATOMIC_RELAXED);
        if (!mapping || (uintptr_t)address - (uintptr_t)mapping >= TRACE_CHUNK_SIZE)
            continue;
        note_loss();
        had_loss = true;
        /* The header can still tell of the stop. A chunk must not count records that never reached the file. */
        size_t size = mapping == mappings[HEADER] ? (size_t)getpagesize() : TRACE_CHUNK_SIZE;
        char *start = (char *)mapping + ((uintptr_t)address - (uintptr_t)mapping) / size * size;
        return syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                       0L) != -1;
    }
    return false;
}

static bool takes(const siginfo_t *info)
{
    thread_takes_bus_errors = false; /* the job's handler may jump out, and leave the signal blocked */
    if (is_fault(info))
        return replace_lost_mapping(info->si_addr);
    if (is_unblocking) {
        held_signal = *info;
        holds_signal = true;
    }
    return is_unblocking;
}

void bus_errors_catch(void (*on_loss)(void), void (*after_loss)(void))
{
    static const struct signal_watch watch = {SIGBUS, .takes = takes};
    note_loss = on_loss;
    tell_of_loss = after_loss;
    job_signals_watch(&watch);
}

void bus_errors_forget_mappings(void)
{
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

/* A SIGBUS that somebody sent stays pending for a job that blocks it. */
static void stop_unblocking(void)
{
    is_unblocking = false;
    if (holds_signal) {
        holds_signal = false;
        send_signal_again(&held_signal, held_signal.si_code == SI_TKILL);
    }
}

RARE void bus_errors_unblock(void)
{
    if (!job_signals_are_watched())
        return;
    is_unblocking = true;
    was_blocked = change_signal_mask(SIG_UNBLOCK, BUS_ERRORS) & BUS_ERRORS;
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
        change_signal_mask(SIG_BLOCK, BUS_ERRORS);
        stop_unblocking();
    }
    errno = kept_error;
}
