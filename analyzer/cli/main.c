#include "cli/commands/commands.h"
#include "cli/options/help.h"
#include "cli/options/parse_options.h"
#include "support/progress.h"

#include <errno.h>

static int (*const runners[COMMAND_COUNT])(const struct options *) = {
#define COMMAND(name, operands, summary) command_##name,
#include "cli/options/commands.def"
};

static int dispatch(int count, char **arguments)
{
    if (!count) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(*arguments, "help") && count > 1) {
        print_command_help(command_named(arguments[1]));
        return STATUS_PASS;
    }
    const char *word = !strcmp(*arguments, "help") || !strcmp(*arguments, "-h") ? "--help" : *arguments;
    for (const struct lone_option *option = lone_options; option->name; option++) {
        if (!strcmp(word, option->name)) {
            option->print();
            return STATUS_PASS;
        }
    }
    enum command_id command = command_named(word);
    progress_allow(command != COMMAND_dump); /* which prints as it reads */
    return runners[command](parse_options(command, count, arguments));
}

int main(int count, char **arguments)
{
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) || ferror(stdout))
        fatal("cannot write the output: %s", strerror(errno));
    return status;
}
