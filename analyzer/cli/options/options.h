/* The commands, the options, and the kinds of value that they take. */
#pragma once

#include "load/load_job.h"
#include "output/text/terminal.h"
#include "output/text/text.h"

/* KIND(name, the type of its field). An option that was not given leaves its field zero, save that a count, a positive,
 * a size and a percent are NO_LIMIT. A choice is numbered from 1, in the order in which the row's value lists them. */
#define OPTION_KINDS(KIND) \
    KIND(flag, bool) \
    KIND(text, const char *) \
    KIND(file, const char *) \
    KIND(folder, const char *) \
    KIND(choice, unsigned) \
    KIND(count, uint64_t) \
    KIND(positive, uint64_t) \
    KIND(size, uint64_t) \
    KIND(percent, uint64_t) \
    KIND(microseconds, uint64_t) \
    KIND(ranks, const char *) \
    KIND(run, long) \
    KIND(moment, unsigned) \
    KIND(baseline, const struct baseline *) \
    KIND(ignore, __typeof__((struct policy){0}.ignores))

#define KIND_TYPE(name, type) typedef type name##_value;
OPTION_KINDS(KIND_TYPE)
#define KIND_ID(name, type) KIND_##name,
enum option_kind { OPTION_KINDS(KIND_ID) };

struct option_row {
    const char *name, *value, *help;
    size_t offset; /* in struct options */
    enum option_kind kind;
    unsigned commands; /* a bit for each command that takes it */
    char letter;
};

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
};

extern const struct command commands[COMMAND_COUNT];
enum {
    OPTION_COUNT = 0
#define OPTION(...) +1
#define OPTION_FOR OPTION
#include "options.def"
};

/* The last is followed by a row with no name. */
extern const struct option_row option_rows[OPTION_COUNT + 1];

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
