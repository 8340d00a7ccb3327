#include "lifecycle.h"

#include "base/hot_path.h"
#include "kernels/eager.h"
#include "missed_calls.h"
#include "names/asking.h"
#include "process/family.h"
#include "process/interrupts.h"
#include "process/process_info.h"
#include "python/python_locals.h"
#include "stack/native_stack.h"
#include "subjects.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t first_process;
static void (*real_exit)(int);
static int (*real_kill)(pid_t, int);

/* It takes no lock, and so leaves no record. */
static uint64_t work_so_far(void)
{
    return queue_tickets_taken() + eager_launches();
}

/* The loader is called before the lock is taken, and the lock is not held for long, so that a thread which
 * arrives from a library's constructor cannot deadlock with the one that is starting. */
RARE bool recorder_start(void)
{
    if (recorder_is_off() || thread_is_recording)
        return false;
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    python_stack_prepare();
    python_locals_prepare();
    native_stack_prepare();
    if (recorder_open(&subject_callbacks)) {
        interrupts_watch();
        describe_libraries();
        report_missed_calls();
        names_start(work_so_far);
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return recorder_is_on();
}

/* No signal that ends the job is caught, since that would change it: a trace with no ending was killed. */
static void record_exit(int status, void *unused)
{
    (void)unused;
    if (__atomic_load_n(&recorder_state, __ATOMIC_RELAXED) == RECORDER_IDLE && getpid() == first_process &&
        family_would_mislead(status & 0xff))
        recorder_start();
    recorder_close(status);
}

/* Python's multiprocessing, among others, leaves through _exit, which runs no exit handlers. */
EXPORT void _exit(int status)
{
    recorder_close(status);
    if (real_exit)
        real_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status)
{
    _exit(status);
}

/* A worker that its own parent ends has not crashed. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the declaration is libc's. */
EXPORT int kill(pid_t process, int signal)
{
    int saved_errno = errno;
    family_note_signal(process, signal);
    if (signal == SIGINT && recorder_is_on() && process == getpid()) /* as Python ends after Ctrl-C */
        recorder_flush();
    errno = saved_errno;
    return real_kill ? real_kill(process, signal) : (int)syscall(SYS_kill, process, signal);
}

/* Registered this early, record_exit runs after the program's own exit handlers and destructors. */
__attribute__((constructor)) static void watch_process(void)
{
    first_process = getpid();
    real_exit = (void (*)(int))find_next("_exit");
    real_kill = (int (*)(pid_t, int))find_next("kill");
    on_exit(record_exit, NULL);
    pthread_atfork(NULL, NULL, recorder_leave_to_parent);
}

/* With every call missed, nothing else would open a trace, and the job would seem not to have used a GPU. A forked
 * child is left alone, since another thread may have held the loader's lock at the fork. */
__attribute__((destructor)) static void open_trace_if_all_was_missed(void)
{
    if (__atomic_load_n(&recorder_state, __ATOMIC_RELAXED) == RECORDER_IDLE && getpid() == first_process &&
        missed_all_calls())
        recorder_start();
}
