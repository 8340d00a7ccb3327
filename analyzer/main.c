#include "commands/help.h"
#include "commands/shim_path.h"
#include "support/progress.h"
#include "version.h"

#include <errno.h>

static int dispatch(int count, char **arguments)
{
    if (!count) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(*arguments, "--version")) {
        printf("graphwatch " GRAPHWATCH_VERSION " (trace format %d)\n", TRACE_VERSION);
    } else if (!strcmp(*arguments, "--lib")) {
        puts(shim_path());
    } else if (!strcmp(*arguments, "help") && count > 1) {
        print_command_help(command_named(arguments[1]));
    } else if (!strcmp(*arguments, "help") || !strcmp(*arguments, "--help") || !strcmp(*arguments, "-h")) {
        print_help(stdout);
    } else {
        enum command_id command = command_named(*arguments);
        progress_allow(command != COMMAND_dump); /* which prints as it reads */
        return commands[command].run(parse_options(command, count, arguments));
    }
    return STATUS_PASS;
}

int main(int count, char **arguments)
{
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) || ferror(stdout))
        fatal("cannot write the output: %s", strerror(errno));
    return status;
}
