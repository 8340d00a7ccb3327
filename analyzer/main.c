#include "commands/options.h"
#include "version.h"

#include <errno.h>
#include <stdio.h>

static void print_help(FILE *stream)
{
    fputs("graphwatch finds the line that keeps a job's CUDA graphs re-recording, or its GPU memory growing.\n\n"
          "  graphwatch run -- python train.py      (or: LD_PRELOAD=libgraphwatch.so python train.py)\n"
          "  graphwatch check " TRACE_DEFAULT_FOLDER "\n\n"
          "usage: graphwatch COMMAND [OPTION...] ...\n\n",
          stream);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++)
        fprintf(stream, "  %-9s%s\n", command->name, command->summary);
    fputs("\n`graphwatch COMMAND --help` lists a command's options, and --version prints the version.\n", stream);
}

static enum command_id command_named(const char *name)
{
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        if (!strcmp(commands[id].name, name))
            return id;
    fatal("'%s' is not a command; see graphwatch --help", name);
}

static int dispatch(int count, char **arguments)
{
    if (!count) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(*arguments, "--version")) {
        printf("graphwatch " GRAPHWATCH_VERSION " (trace format %d)\n", TRACE_VERSION);
    } else if (!strcmp(*arguments, "help") && count > 1) {
        print_command_help(command_named(arguments[1]));
    } else if (!strcmp(*arguments, "help") || !strcmp(*arguments, "--help") || !strcmp(*arguments, "-h")) {
        print_help(stdout);
    } else {
        enum command_id command = command_named(*arguments);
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
