#include "family.h"

#include "base/settings.h"
#include "read_file.h"
#include "trace_format.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

/* A process's properties are the first thing in its trace. */
enum { BYTES_WITH_PROPERTIES = 16 << 10 };
enum { MOST_SIGNALLED = 256 };

static char first_arguments[PATH_MAX];
static size_t first_length;
static uint64_t start_us;
static pid_t signalled[MOST_SIGNALLED];
static unsigned signals;

/* This runs before the program can write a title over its arguments. */
static void note_start(int count, char **arguments)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    start_us = now.tv_sec * 1000000ull + now.tv_nsec / 1000;
    for (int i = 0; i < count && arguments[i] && first_length + 1 < sizeof first_arguments; i++) {
        size_t length = strnlen(arguments[i], sizeof first_arguments - first_length - 2);
        memcpy(first_arguments + first_length, arguments[i], length);
        first_length += length + 1;
    }
}

/* The loader passes the arguments, which a constructor would lose when it is merged with others at link time. */
__attribute__((used, section(".init_array"))) static void (*const at_start)(int, char **) = note_start;

long family_start_time(void)
{
    return (long)start_us;
}

static size_t read_of_process(pid_t process, const char *file, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, file);
    return read_start_of(path, text, size);
}

/* Fields are counted from 1. The second is a name in brackets, which may hold anything. */
static long status_field(pid_t process, int field)
{
    char text[512];
    read_of_process(process, "stat", text, sizeof text);
    const char *at = strrchr(text, ')');
    for (int passed = 2; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : 0;
}

static pid_t parent_of(pid_t process)
{
    return (pid_t)status_field(process, 4);
}

long family_start_tick(pid_t process)
{
    return status_field(process, 22);
}

static bool runs_our_executable(pid_t process)
{
    char path[64];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/exe", process);
    return !stat("/proc/self/exe", &ours) && !stat(path, &theirs) && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

int family_ancestors(pid_t ancestors[MOST_ANCESTORS])
{
    int count = 0;
    for (pid_t next = getppid(); count < MOST_ANCESTORS && runs_our_executable(next); next = parent_of(next))
        ancestors[count++] = next;
    return count;
}

static bool is_spawned(const char *arguments, size_t length)
{
    return memmem(arguments, length, "from multiprocessing.", strlen("from multiprocessing."));
}

/* A title is one word, where an interpreter that runs a job has at least two. */
static bool is_title(const char *arguments, size_t length)
{
    return strlen(arguments) + 1 >= length || !arguments[strlen(arguments) + 1];
}

size_t family_command(char arguments[PATH_MAX])
{
    pid_t ancestors[MOST_ANCESTORS];
    int count = is_spawned(first_arguments, first_length) ? family_ancestors(ancestors) : 0;
    for (int i = 0; i < count; i++) {
        size_t length = read_of_process(ancestors[i], "cmdline", arguments, PATH_MAX);
        if (!is_title(arguments, length) && !is_spawned(arguments, length))
            return length;
    }
    if (!first_length) /* a library's constructor has used CUDA before ours ran */
        return read_start_of("/proc/self/cmdline", arguments, PATH_MAX);
    memcpy(arguments, first_arguments, sizeof first_arguments);
    return first_length;
}

void family_note_signal(pid_t process, int signal)
{
    siginfo_t ended = {0};
    /* A worker that is dead already was not ended by this. */
    if (process > 0 && (signal == SIGTERM || signal == SIGKILL || signal == SIGINT) &&
        (waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT) || !ended.si_pid))
        __atomic_store_n(&signalled[__atomic_fetch_add(&signals, 1, __ATOMIC_RELAXED) % MOST_SIGNALLED], process,
                         __ATOMIC_RELAXED);
}

pid_t family_take_signalled(void)
{
    for (size_t i = 0; i < MOST_SIGNALLED && i < __atomic_load_n(&signals, __ATOMIC_RELAXED); i++) {
        pid_t process = __atomic_exchange_n(&signalled[i], 0, __ATOMIC_RELAXED);
        if (process)
            return process;
    }
    return 0;
}

static bool has_had_children(void)
{
    struct rusage of_ended;
    siginfo_t unused;
    return (!getrusage(RUSAGE_CHILDREN, &of_ended) && of_ended.ru_minflt) ||
           !waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT);
}

/* NULL unless it is a trace that began after this process did, and names it as an ancestor. */
static const struct trace_header *header_of_descendant(const char *folder, const char *name)
{
    static union {
        struct trace_header header;
        char bytes[BYTES_WITH_PROPERTIES];
    } start;
    char path[PATH_MAX], key[64];
    struct stat status;
    if (!strstr(name, TRACE_SUFFIX) || snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path ||
        stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    size_t length = read_start_of(path, start.bytes, sizeof start.bytes);
    int key_length = snprintf(key, sizeof key, TRACE_ANCESTOR_KEY, (unsigned)getpid());
    bool matches = length > sizeof start.header && start.header.start_us >= start_us &&
                   memmem(start.bytes, length, key, key_length);
    return matches ? &start.header : NULL;
}

bool family_would_mislead(int exit_status)
{
    char folder[PATH_MAX];
    if (!(exit_status || __atomic_load_n(&signals, __ATOMIC_RELAXED)) || !has_had_children())
        return false;
    settings_output_folder(folder);
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool found = false, failed = false;
    for (const struct dirent *entry; !failed && (entry = readdir(listing));) {
        const struct trace_header *header = header_of_descendant(folder, entry->d_name);
        found |= header && (exit_status || header->ending != ENDING_EXIT);
        failed = header && header->exit_status;
    }
    closedir(listing);
    return found && !failed;
}
