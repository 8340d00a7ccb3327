#include "shim.h"

#include "signal_mask.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A job whose stderr is a closed pipe must not die of a line that only we wanted to print. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_signal;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    uint64_t before = change_signal_mask(SIG_BLOCK, SIGNAL_BIT(SIGPIPE));
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !(before & SIGNAL_BIT(SIGPIPE)))
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    change_signal_mask(SIG_SETMASK, before);
}

void say(const char *format, ...)
{
    char line[PATH_MAX] = "graphwatch: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    write_without_sigpipe(line, length);
}
