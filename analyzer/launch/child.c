#include "child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Schedulers warn of a time limit with almost any of these. */
static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGCONT, SIGURG,  SIGXCPU, SIGABRT, SIGWINCH};

int become(const string_list *command)
{
    char **words = keep((command->count + 1) * sizeof *words);
    memcpy(words, command->items, command->count * sizeof *words);
    execvp(words[0], words);
    int error = errno;
    complain("cannot run %s: %s", words[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* A terminal signals the whole process group, and a second Ctrl-C would cut the job's clean-up short. Only its hang-up
 * goes to the session's leader alone. */
static bool reached_child_too(const siginfo_t *signal)
{
    return signal->si_code == SI_KERNEL && !(signal->si_signo == SIGHUP && getsid(0) == getpid());
}

static int wait_for(pid_t child, const sigset_t *awaited)
{
    for (;;) {
        siginfo_t signal;
        int status;
        if (sigwaitinfo(awaited, &signal) < 0)
            continue;
        if (signal.si_signo != SIGCHLD && !reached_child_too(&signal))
            kill(child, signal.si_signo);
        if (signal.si_signo == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            return status;
    }
}

int supervise(const string_list *command)
{
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    /* If it came ignored, the child would be reaped unseen. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        fatal("cannot start %s: %s", command->items[0], strerror(errno));
    if (!child) {
        /* SIGKILL cannot be passed on, and a job that outlived it would keep its GPUs. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        _exit(getppid() == parent ? become(command) : STATUS_CANNOT_RUN);
    }
    int status = wait_for(child, &awaited);
    /* What is pending was meant for the job, which may have caught it and ended well. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

int end_likewise(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    fflush(stdout);
    /* A core of ours would replace the job's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
