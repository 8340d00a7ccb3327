/* The job reads and sets its own actions for signals, though the shim stands in front of two of them. These can be
 * called before any constructor, and inside signal handlers. */
#include "lookup/real_functions.h"
#include "trace/bus_errors.h"
#include "trace/job_signals.h"

#define REAL(name) (__atomic_load_n(&real_##name, __ATOMIC_RELAXED) ?: find_##name())
#define DECLARE_REAL(name) \
    static __typeof__(name) *real_##name; \
    __attribute__((constructor)) static void prepare_##name(void); \
    static __typeof__(name) *find_##name(void) \
    { \
        __typeof__(name) *found = find_next(#name); \
        __atomic_store_n(&real_##name, found, __ATOMIC_RELAXED); \
        return found; \
    } \
    static void prepare_##name(void) \
    { \
        find_##name(); \
    }

#define SETS_ACTION(type, name, parameters, arguments) \
    EXPORT type name parameters; \
    DECLARE_REAL(name) \
    type name parameters \
    { \
        __typeof__(name) *real = REAL(name); \
        struct stepping_aside aside = job_signals_step_aside(number); \
        type result = real arguments; \
        job_signals_step_back(aside); \
        return result; \
    }
#define SETS_HANDLER(name) SETS_ACTION(sighandler_t, name, (int number, sighandler_t handler), (number, handler))

#define SETS_MASK(name) \
    DECLARE_REAL(name) \
    EXPORT int name(int how, const sigset_t *wanted, sigset_t *before) \
    { \
        thread_takes_bus_errors = false; \
        return REAL(name)(how, wanted, before); \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-redundant-declaration): they are libc's.
 */
SETS_ACTION(int, sigaction, (int number, const struct sigaction *wanted, struct sigaction *before),
            (number, wanted, before))
SETS_HANDLER(signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal) /* what `signal` means in strict ISO C */
SETS_MASK(sigprocmask)
SETS_MASK(pthread_sigmask)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-redundant-declaration) */
