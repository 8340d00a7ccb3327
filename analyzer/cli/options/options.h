/* The command line. */
#pragma once

#include "option_values.h"
#include "output/text/terminal.h"
#include "output/text/text.h"

enum command_id {
#define COMMAND(name, operands, summary) COMMAND_##name,
#include "commands.def"
    COMMAND_COUNT
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, and its order is that of --help */
struct options {
    string_list operands;
    struct policy policy;
    enum axis axis;
    enum colour_choice colour;
    enum { WHEN_UNSAID, WHEN_END, WHEN_PEAK, WHEN_STEP, WHEN_TIME } at;
    uint64_t at_value;
    const char *option_of_check; /* the name of the last one given that check takes too */
#define OPTION(kind, field, ...) kind##_value field;
#define OPTION_FOR(...)
#include "options.def"
};

struct command {
    const char *name, *operands, *summary;
    int (*run)(const struct options *options);
};

extern const struct command commands[COMMAND_COUNT];
/* The last is followed by a row with no name. */
extern const struct option_row option_rows[];

static inline bool takes_option(enum command_id command, const struct option_row *row)
{
    return row->commands & 1u << command;
}

/* The command's next option, or with NULL its first. NULL after the last. */
static inline const struct option_row *next_option(enum command_id command, const struct option_row *row)
{
    for (row = row ? row + 1 : option_rows; row->name && !takes_option(command, row);)
        row++;
    return row->name ? row : NULL;
}

/* Fails, with a suggestion, if there is no such command. */
enum command_id command_named(const char *name);
/* Takes the arguments from the command's name on. Exits after --help, or if they are wrong. */
struct options *parse_options(enum command_id command, int count, char **arguments);

#define COMMAND(name, operands, summary) int command_##name(const struct options *options);
#include "commands.def"
