/* usage: signals SCENARIO...
 * A job with uses of its own for SIGBUS, or for SIGINT. It prints all that it can see of them. */
#include "fixture.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 64 << 10 };

static char *page, other_stack[4 * PAGE];
static int file, watched = SIGBUS;
static struct sigaction earlier;

static void work(void)
{
    if (!fixture.context)
        set_up();
    REQUIRE(cuGraphLaunch(instantiate(capture_store(fixture.buffer)), fixture.stream));
}

static void use_sigint(void)
{
    signal(watched = SIGINT, SIG_DFL);
}

static void show_thread(void)
{
    sigset_t mask, pending;
    char on_stack;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    tell("blocks_it", sigismember(&mask, watched));
    tell("blocks_another", sigismember(&mask, SIGUSR1));
    tell("is_pending", sigismember(&pending, watched));
    tell("on_other_stack", (uintptr_t)&on_stack - (uintptr_t)other_stack < sizeof other_stack);
}

static void mend(int number)
{
    tell("signal", number);
    show_thread();
    if (page)
        REQUIRE(ftruncate(file, PAGE));
}

static void mend_with_details(int number, siginfo_t *info, void *context)
{
    tell("code", info->si_code);
    tell("is_about_us", info->si_code > 0 ? info->si_addr == page : info->si_pid == getpid());
    tell("has_context", context != NULL);
    mend(number);
}

/* As Python's faulthandler does. */
static void pass_on(int number)
{
    tell("passing_on", number);
    sigaction(number, &earlier, NULL);
    raise(number);
}

static void show(void)
{
    struct sigaction action;
    REQUIRE(sigaction(watched, NULL, &action));
    const void *known[] = {SIG_DFL, SIG_IGN, mend, mend_with_details, pass_on};
    size_t which = 0;
    while (which < COUNT_OF(known) && known[which] != action.sa_handler)
        which++;
    tell("handler", which);
    tell("flags", action.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND));
    tell("masks_another", sigismember(&action.sa_mask, SIGUSR1));
    show_thread();
}

static void handle_in_detail(void)
{
    struct sigaction action = {.sa_sigaction = mend_with_details, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaddset(&action.sa_mask, SIGUSR1);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
    REQUIRE(sigaction(watched, &action, NULL));
}

static void handle_simply(void)
{
    tell("was_default", signal(watched, mend) == SIG_DFL);
}

static void handle_once(void)
{
    tell("was_default", sysv_signal(watched, mend) == SIG_DFL);
}

static void handle_and_pass_on(void)
{
    REQUIRE(sigaction(watched, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_NODEFER}, &earlier));
}

static void ignore(void)
{
    signal(watched, SIG_IGN);
}

static void change_mask(int how)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, watched);
    REQUIRE(sigprocmask(how, &only, NULL));
}

static void block(void)
{
    change_mask(SIG_BLOCK);
}

static void unblock(void)
{
    change_mask(SIG_UNBLOCK);
}

static void fault(void)
{
    if (watched != SIGBUS)
        return (void)raise(watched);
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file = memfd_create("empty", 0), 0);
    errno = EDOM;
    *(volatile char *)page = 1;
    tell("errno", errno);
}

static void send_to_process(void)
{
    kill(getpid(), watched);
}

static void send_to_thread(void)
{
    raise(watched);
}

static void fault_in_child(void)
{
    int status;
    if (!fork()) {
        show();
        fault();
        _exit(0);
    }
    wait(&status);
    tell("child_signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(work),
        SCENARIO(use_sigint),
        SCENARIO(show),
        SCENARIO(handle_in_detail),
        SCENARIO(handle_simply),
        SCENARIO(handle_once),
        SCENARIO(handle_and_pass_on),
        SCENARIO(ignore),
        SCENARIO(block),
        SCENARIO(unblock),
        SCENARIO(fault),
        SCENARIO(send_to_process),
        SCENARIO(send_to_thread),
        SCENARIO(fault_in_child),
    };
    (void)count;
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
