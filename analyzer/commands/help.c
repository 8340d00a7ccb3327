#include "help.h"

#include <ctype.h>

void print_help(FILE *stream)
{
    fputs("graphwatch finds the line that keeps a job's CUDA graphs re-recording, or its GPU memory growing.\n\n"
          "  graphwatch run -- python train.py      (or: LD_PRELOAD=libgraphwatch.so python train.py)\n"
          "  graphwatch check " TRACE_DEFAULT_FOLDER "\n\n"
          "usage: graphwatch COMMAND [OPTION...] ...\n\n",
          stream);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++)
        fprintf(stream, "  %-11s%s\n", command->name, command->summary);
    fputs("\n`graphwatch COMMAND --help` lists a command's options, and --version prints the version.\n", stream);
}

void print_command_help(enum command_id id)
{
    const struct command *command = &commands[id];
    printf("usage: graphwatch %s [OPTION...] %s\n\n%c%s.\n", command->name, command->operands,
           toupper(*command->summary), command->summary + 1);
    if (strstr(command->operands, "TRACE"))
        puts("TRACE is a " TRACE_SUFFIX " file, or a folder of them.");
    putchar('\n');
    for (const struct option_row *row = option_rows; row->name; row++)
        if (takes_option(id, row))
            printf("  %-4s%-28s %s\n", row->letter ? format("-%c,", row->letter) : "",
                   format("--%s %s", row->name, row->value ? row->value : ""), row->help);
}
