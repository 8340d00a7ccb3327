#include "parse_options.h"

#include "help.h"
#include "model/job/places.h"
#include "model/steps/ranges.h"
#include "option_values.h"
#include "support/quantities.h"
#include "support/spelling.h"

#include <getopt.h>

enum { FIRST_LONG_CODE = 256 };

enum command_id command_named(const char *name)
{
    string_list names = {0};
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        if (!strcmp(commands[id].name, name))
            return id;
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        PUSH(&names, commands[id].name);
    for (const struct lone_option *option = lone_options; option->name; option++)
        PUSH(&names, option->name);
    fatal("'%s' is not a command%s", name, did_you_mean(name, &names) ?: "; see graphwatch --help");
}

static const struct option_row *row_with_code(enum command_id command, int code)
{
    for (const struct option_row *row = option_rows; row->name; row++)
        if (takes_option(command, row) && (code == FIRST_LONG_CODE + (row - option_rows) || code == row->letter))
            return row;
    return NULL;
}

/* "check, report", or "" */
static const char *commands_that_take(const char *option)
{
    const char *names = "";
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        for (const struct option_row *row = option_rows; row->name; row++)
            if (takes_option(id, row) && !strcmp(format("--%s", row->name), option))
                names = format("%s%s%s", names, *names ? ", " : "", commands[id].name);
    return names;
}

static _Noreturn void reject_option(enum command_id command, const char *typed)
{
    string_list names = {0};
    for (const struct option_row *row = option_rows; row->name; row++) {
        if (!takes_option(command, row))
            continue;
        PUSH(&names, format("--%s", row->name));
        if (!strcmp(LAST(&names), typed))
            fatal("%s %s; see graphwatch %s --help", typed, row->value ? "needs a value" : "takes no value",
                  commands[command].name);
    }
    const char *owners = commands_that_take(typed);
    if (*owners)
        fatal("%s is not an option here; it belongs to %s", typed, owners);
    fatal("%s is not an option here%s", typed,
          did_you_mean(typed, &names) ?: format("; see graphwatch %s --help", commands[command].name));
}

/* The word that getopt is about to read. It passes over operands. */
static const char *next_option_word(int count, char **arguments)
{
    for (int i = MAX(optind, 1); i < count; i++)
        if (arguments[i][0] == '-' && arguments[i][1])
            return format("%.*s", (int)strcspn(arguments[i], "="), arguments[i]);
    return "";
}

static void read_options(struct options *options, enum command_id command, int count, char **arguments)
{
    struct option known[COUNT_OF(option_rows)] = {0}, *next = known;
    /* What follows the name of the command to run is that command's own. */
    const char *letters = command == COMMAND_run ? "+:" : ":";
    for (const struct option_row *row = option_rows; row->name; row++) {
        set_default(options, row);
        if (!takes_option(command, row))
            continue;
        *next++ = (struct option){row->name, row->value != NULL, NULL, FIRST_LONG_CODE + (int)(row - option_rows)};
        if (row->letter)
            letters = format("%s%c%s", letters, row->letter, row->value ? ":" : "");
    }
    for (;;) {
        const char *typed = next_option_word(count, arguments);
        int code = getopt_long(count, arguments, letters, known, NULL);
        if (code == -1)
            return;
        const struct option_row *row = row_with_code(command, code == ':' ? optopt : code);
        /* getopt takes abbreviations, which would let `check --all` mean --allow-no-graphs. */
        if (!row || (starts_with(typed, "--") && strcmp(typed + 2, row->name) != 0))
            reject_option(command, typed);
        if (code == ':')
            fatal("%s needs a value; see graphwatch %s --help", typed, commands[command].name);
        /* A size that was typed with a space and no quotes arrives as two words. */
        bool unit_follows = row->kind == KIND_size && optind < count && !optarg[strspn(optarg, "0123456789.")] &&
                            is_size_unit(arguments[optind]);
        set_option(options, row, unit_follows ? format("%s%s", optarg, arguments[optind++]) : optarg);
        if (takes_option(COMMAND_check, row))
            options->option_of_check = row->name;
    }
}

struct options *parse_options(enum command_id command, int count, char **arguments)
{
    struct options *options = keep(sizeof *options);
    read_options(options, command, count, arguments);
    if (options->help) {
        print_command_help(command);
        exit(STATUS_PASS);
    }
    if (options->policy.tolerance != NO_LIMIT && !options->policy.baseline)
        fatal("--tolerance is for comparing, so it needs --baseline");
    choose_colour(options->colour);
    choose_step_range(options->step_range);
    choose_whole_stacks(options->stacks);
    for (int i = optind; i < count; i++)
        PUSH(&options->operands, arguments[i]);
    if (!options->operands.count && ends_with(commands[command].operands, "..."))
        fatal("usage: %s", usage_of(command));
    if (options->operands.count && !*commands[command].operands)
        fatal("'%s' is not expected; usage: %s", options->operands.items[0], usage_of(command));
    return options;
}
