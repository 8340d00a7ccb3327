/* usage: resources COMMAND...
 * Runs the command, and then prints what it used. A child of Python would count Python's memory towards its peak. */
#include "fixture.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000ull + time.tv_usec;
}

int main(int count, char **arguments)
{
    pid_t child;
    int status;
    struct rusage usage;
    require(count < 2, "the command line");
    REQUIRE(posix_spawn(&child, arguments[1], NULL, NULL, arguments + 1, environ));
    require(wait4(child, &status, 0, &usage) != child || !WIFEXITED(status), arguments[1]);
    tell("cpu_microseconds", microseconds(usage.ru_utime) + microseconds(usage.ru_stime));
    tell("peak_bytes", usage.ru_maxrss * 1024ull);
    return WEXITSTATUS(status);
}
