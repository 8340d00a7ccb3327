#include "input_limits.h"

#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define LIFTING_VARIABLE "GRAPHWATCH_NO_LIMITS"
#define ADVICE ". If you trust the input, set " LIFTING_VARIABLE "=1"

enum { MIB = 1 << 20, BYTES_FOR_A_FILE = 4 << 10, WATCH_MICROSECONDS = 10000 };
enum { LEAST_SECONDS = 5, SECONDS_PER_SQUARE_MIB = 3, LEAST_MIB = 256, MIB_PER_MIB = 256 };

/* A signal handler reads these, on any thread. */
static const char *_Atomic first_file;
static _Atomic uint64_t files, input_bytes, uncounted_calls;
static _Atomic int64_t uncounted_milliseconds, uncounted_bytes;
static long page_size;

static bool are_lifted(void)
{
    const char *value = getenv(LIFTING_VARIABLE);
    return value && *value && strcmp(value, "0") != 0;
}

void refuse_beyond_limit(const char *file, uint64_t limit, const char *what)
{
    if (!are_lifted())
        fatal("%s: refused: it passes the limit of %s %s" ADVICE, file, as_number(limit), what);
}

/* ---- What the signal handler calls, so it may neither allocate nor use stdio */

static int64_t milliseconds_used(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* Resident, and not a file's. getrusage's peak would include that of the program that started this one. */
static int64_t bytes_used(void)
{
    enum { SIZE, RESIDENT, OF_FILES, COLUMNS };
    char text[128];
    int64_t pages[COLUMNS] = {0};
    int descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    ssize_t length = read(descriptor, text, sizeof text);
    close(descriptor);
    for (ssize_t at = 0, column = 0; at < length && column < COLUMNS; at++) {
        if (text[at] == ' ')
            column++;
        else
            pages[column] = 10 * pages[column] + text[at] - '0';
    }
    return (pages[RESIDENT] - pages[OF_FILES]) * page_size;
}

static char *put_number(char *at, uint64_t number)
{
    at = number < 10 ? at : put_number(at, number / 10);
    *at = (char)('0' + number % 10);
    return at + 1;
}

static void refuse_cost(uint64_t limit, const char *unit)
{
    static _Atomic int refusals;
    static char text[2 * PATH_MAX];
    if (refusals++)
        return;
    /* The line is longer than a progress bar, and so covers it. */
    char *at = stpcpy(text, isatty(STDERR_FILENO) ? "\rgraphwatch: " : "graphwatch: ");
    at = mempcpy(at, first_file, strnlen(first_file, PATH_MAX));
    if (files > 1)
        at = stpcpy(put_number(stpcpy(at, " and "), files - 1), " more");
    at = stpcpy(put_number(stpcpy(at, ": refused: it passes the limit of "), limit), unit);
    at = stpcpy(put_number(stpcpy(at, " for "), input_bytes >> 10), " KiB of input" ADVICE "\n");
    (void)!write(STDERR_FILENO, text, at - text);
    _exit(STATUS_USAGE);
}

/* Time grows with the square of the size, since some honest work does: a large trace is as good as unlimited. */
static void watch(int signal)
{
    (void)signal;
    int error = errno;
    double size = (double)input_bytes / MIB;
    double seconds = LEAST_SECONDS + SECONDS_PER_SQUARE_MIB * size * size, mebibytes = LEAST_MIB + MIB_PER_MIB * size;
    if (!uncounted_calls && (double)(milliseconds_used() - uncounted_milliseconds) > 1000 * seconds)
        refuse_cost((uint64_t)seconds, " s of processor time");
    if (!uncounted_calls && (double)(bytes_used() - uncounted_bytes) > MIB * mebibytes)
        refuse_cost((uint64_t)mebibytes, " MiB of memory");
    errno = error;
}

/* ---- The allowance */

/* The timer runs on processor time, so neither a loaded machine nor a slow disk brings a refusal nearer. */
static void start_watching(void)
{
    const struct timeval interval = {.tv_usec = WATCH_MICROSECONDS};
    sigset_t signals;
    page_size = sysconf(_SC_PAGESIZE);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = watch, .sa_flags = SA_RESTART}, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

void allow_for_file(const char *file)
{
    allow_for_bytes(BYTES_FOR_A_FILE);
    if (files++ || are_lifted())
        return;
    first_file = file;
    start_watching();
}

void allow_for_bytes(uint64_t bytes)
{
    input_bytes += bytes;
}

void begin_uncounted_work(void)
{
    uncounted_calls++;
    uncounted_milliseconds -= milliseconds_used();
    uncounted_bytes -= bytes_used();
}

void end_uncounted_work(void)
{
    uncounted_milliseconds += milliseconds_used();
    uncounted_bytes += bytes_used();
    uncounted_calls--;
}
