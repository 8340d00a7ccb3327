#include "help.h"

#include "launch/shim_path.h"
#include "version.h"

#include <ctype.h>

static void print_shim_path(void)
{
    puts(shim_path());
}

static void print_version(void)
{
    printf("graphwatch " GRAPHWATCH_VERSION " (trace format %d)\n", TRACE_VERSION);
}

static void print_overview(void)
{
    print_help(stdout);
}

const struct lone_option lone_options[] = {
    {"--lib", "print the shim's path, for LD_PRELOAD", print_shim_path},
    {"--version", "print the version", print_version},
    {"--help", "list the commands; after a command, list its options", print_overview},
    {0},
};

const char *usage_of(enum command_id id)
{
    const struct command *command = &commands[id];
    return format("graphwatch %s [OPTION...]%s%s", command->name, *command->operands ? " " : "", command->operands);
}

const char *as_sentence(const char *text)
{
    return format("%c%s.", toupper(*text), text + 1);
}

void print_help(FILE *stream)
{
    fputs(HELP_PURPOSE "\n\n" HELP_EXAMPLE "\nusage: graphwatch COMMAND [OPTION...] ...\n\n", stream);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++)
        fprintf(stream, "  %-12s%s\n", command->name, command->summary);
    fputc('\n', stream);
    for (const struct lone_option *option = lone_options; option->name; option++)
        fprintf(stream, "  %-12s%s\n", option->name, option->help);
}

void print_command_help(enum command_id id)
{
    printf("usage: %s\n\n%s\n", usage_of(id), as_sentence(commands[id].summary));
    if (strstr(commands[id].operands, "TRACE"))
        puts(HELP_TRACE);
    putchar('\n');
    for (const struct option_row *row = NULL; (row = next_option(id, row));)
        printf("  %-4s%-28s %s\n", row->letter ? format("-%c,", row->letter) : "",
               format("--%s %s", row->name, row->value ? row->value : ""), row->help);
}
