#include "options.h"

#include "support/quantities.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>

#define IN(command) (1 << COMMAND_##command)
#define IN_JUDGES (IN(check) | IN(report))
#define IN_VIEWS (IN(graphs) | IN(memory))
#define IN_MODELS (IN_JUDGES | IN_VIEWS)

const struct command commands[COMMAND_COUNT] = {
#define COMMAND(name, operands, summary) {#name, operands, summary, command_##name},
#include "commands.def"
};

/* OPTION(id, name, letter, value, commands, help) */
#define OPTIONS(OPTION) \
    OPTION(OUTPUT, "output", 'o', "FOLDER", IN(run), \
           "where traces go; %h is the host, %p the process, %q{VAR} a variable (default " TRACE_DEFAULT_FOLDER ")") \
    OPTION(OUTPUT_FILE, "output", 'o', "FILE", IN(export), "where to write (default graphwatch-snapshot.pickle)") \
    OPTION(TORCH_SNAPSHOT, "torch-snapshot", 0, NULL, IN(export), "a snapshot for PyTorch's memory viewer") \
    OPTION(RANKS, "ranks", 0, "LIST", IN(run), "record only these ranks, such as 0,4-7") \
    OPTION(MAX_RECORDINGS, "max-recordings", 0, "N", IN_JUDGES, "fail if any process makes more than N recordings") \
    OPTION(NO_RECORDINGS_AFTER, "no-recordings-after", 0, "STEP", IN_JUDGES, \
           "fail if any process records after this step; start-up is part of step 1") \
    OPTION(MAX_MEMORY, "max-memory", 0, "SIZE", IN_JUDGES, \
           "fail if a process ever holds more of a device, such as 30GiB") \
    OPTION(MAX_GROWTH, "max-growth", 0, "SIZE", IN_JUDGES, "fail if memory grows by more than this per step") \
    OPTION(IGNORE, "ignore", 0, "RULE[:FILE]", IN_JUDGES, \
           "leave out a rule's findings, or those that name FILE; may be repeated") \
    OPTION(ALLOW_NO_GRAPHS, "allow-no-graphs", 0, NULL, IN_JUDGES, "let a run pass that launched no graph") \
    OPTION(AT, "at", 0, "WHEN", IN(memory) | IN(export), "the end of a step (12), a time (90s), peak, or end") \
    OPTION(BY, "by", 0, "step|time", IN(memory), "the chart's axis (default: steps, if there are enough)") \
    OPTION(RANK, "rank", 0, "N", IN_VIEWS | IN(export), "take this rank (default: the one with the most to show)") \
    OPTION(ALL, "all", 0, NULL, IN_VIEWS, "show every row of every process") \
    OPTION(RUN, "run", 0, "N|all", IN_MODELS | IN(export), \
           "which run to read, if the traces hold several (default: the latest)") \
    OPTION(JSON, "json", 0, NULL, IN_MODELS | IN(dump), "print JSON") \
    OPTION(COLOR, "color", 0, "WHEN", IN_MODELS | IN(explain), "auto, always or never") \
    OPTION(HELP, "help", 'h', NULL, ~0, "print this help")

#define OPTION_ID(id, ...) OPTION_##id,
enum option_id { OPTIONS(OPTION_ID) OPTION_COUNT };
enum { FIRST_LONG_CODE = 256 };

#define OPTION_ROW(id, name, letter, value, commands, help) {name, value, help, commands, letter},
static const struct option_row {
    const char *name, *value, *help;
    int commands;
    char letter;
} rows[] = {OPTIONS(OPTION_ROW)};

void print_command_help(enum command_id id)
{
    const struct command *command = &commands[id];
    printf("usage: graphwatch %s [OPTION...] %s\n\n%c%s.\n", command->name, command->operands,
           toupper(*command->summary), command->summary + 1);
    if (strstr(command->operands, "TRACE"))
        puts("TRACE is a " TRACE_SUFFIX " file, or a folder of them.");
    putchar('\n');
    for (const struct option_row *row = rows; row < rows + OPTION_COUNT; row++)
        if (row->commands & 1 << id)
            printf("  %-4s%-28s%s\n", row->letter ? format("-%c,", row->letter) : "",
                   format("--%s %s", row->name, row->value ? row->value : ""), row->help);
}

static uint64_t parse_count(enum option_id id, const char *text, uint64_t least)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > INT64_MAX)
        fatal("--%s takes a whole number from %lu up, not '%s'", rows[id].name, least, text);
    return value;
}

static uint64_t parse_size_option(enum option_id id, const char *text)
{
    uint64_t bytes;
    if (!parse_size(text, &bytes))
        fatal("--%s takes a size such as 2GiB, \"2 GB\" or 1.5g, with a point and no comma, not '%s'", rows[id].name,
              text);
    return bytes;
}

static void parse_moment(struct options *options, const char *text)
{
    const char *step = starts_with(text, "step") ? text + strlen("step") + strspn(text + strlen("step"), " =:") : text;
    if (!strcmp(text, "peak") || !strcmp(text, "end")) {
        options->at = !strcmp(text, "peak") ? WHEN_PEAK : WHEN_END;
    } else if (*step && !step[strspn(step, "0123456789")]) {
        options->at = WHEN_STEP;
        options->at_value = parse_count(OPTION_AT, step, 1);
    } else if (parse_duration(text, &options->at_value)) {
        options->at = WHEN_TIME;
    } else {
        fatal("--at takes a step such as 12, a time such as 90s or 1:30, peak, or end, not '%s'", text);
    }
}

static struct ignore parse_ignore(const char *text)
{
    const char *colon = strchr(text, ':');
    if (colon && !colon[1])
        fatal("--ignore %s: the file is missing after the colon", text);
    return (struct ignore){rule_named(format("%.*s", (int)strcspn(text, ":"), text)), colon ? colon + 1 : NULL};
}

static enum colour_choice parse_colour(const char *text)
{
    static const char *const choices[] = {"auto", "always", "never"};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (!strcmp(text, choices[i]))
            return i;
    fatal("--color takes auto, always or never, not '%s'", text);
}

static void apply(struct options *options, enum command_id command, enum option_id id, const char *value)
{
    switch (id) {
    case OPTION_MAX_MEMORY:
        options->policy.max_memory = parse_size_option(id, value);
        break;
    case OPTION_MAX_GROWTH:
        options->policy.max_growth = parse_size_option(id, value);
        break;
    case OPTION_AT:
        parse_moment(options, value);
        break;
    case OPTION_BY:
        if (strcmp(value, "step") != 0 && strcmp(value, "time") != 0)
            fatal("--by takes step or time, not '%s'", value);
        options->axis = !strcmp(value, "step") ? AXIS_STEPS : AXIS_TIME;
        break;
    case OPTION_TORCH_SNAPSHOT:
        options->torch_snapshot = true;
        break;
    case OPTION_OUTPUT:
    case OPTION_OUTPUT_FILE:
        options->output = value;
        break;
    case OPTION_RANKS:
        if (!*value || value[strspn(value, "0123456789,- ")])
            fatal("--ranks takes a list such as 0,4-7, not '%s'", value);
        options->ranks = value;
        break;
    case OPTION_MAX_RECORDINGS:
        options->policy.max_recordings = parse_count(id, value, 0);
        break;
    case OPTION_NO_RECORDINGS_AFTER:
        options->policy.no_recordings_after = parse_count(id, value, 1);
        break;
    case OPTION_IGNORE:
        PUSH(&options->policy.ignores, parse_ignore(value));
        break;
    case OPTION_ALLOW_NO_GRAPHS:
        options->policy.allow_no_graphs = true;
        break;
    case OPTION_RANK:
        options->rank = parse_count(id, value, 0);
        break;
    case OPTION_ALL:
        options->all = true;
        break;
    case OPTION_RUN:
        options->run = !strcmp(value, "all") ? RUN_ALL : (long)parse_count(id, value, 1);
        break;
    case OPTION_JSON:
        options->json = true;
        break;
    case OPTION_COLOR:
        choose_colour(parse_colour(value));
        break;
    default:
        print_command_help(command);
        exit(STATUS_PASS);
    }
}

static enum option_id option_with_code(int code)
{
    enum option_id id = 0;
    while (id < OPTION_COUNT && code != FIRST_LONG_CODE + (int)id && code != rows[id].letter)
        id++;
    return id;
}

static const char *option_as_typed(int code, char **arguments)
{
    if (code == '?' && optopt && optopt < FIRST_LONG_CODE)
        return format("-%c", optopt);
    const char *word = arguments[optind - (optarg == arguments[optind - 1] ? 2 : 1)];
    return format("%.*s", (int)strcspn(word, "="), word);
}

struct options *parse_options(enum command_id command, int count, char **arguments)
{
    struct option known[OPTION_COUNT + 1] = {0}, *next = known;
    /* What follows the name of the command to run is that command's own. */
    const char *letters = command == COMMAND_run ? "+:" : ":";
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (!(rows[id].commands & 1 << command))
            continue;
        *next++ = (struct option){rows[id].name, rows[id].value != NULL, NULL, FIRST_LONG_CODE + id};
        if (rows[id].letter)
            letters = format("%s%c%s", letters, rows[id].letter, rows[id].value ? ":" : "");
    }
    struct options *options = keep(sizeof *options);
    *options = (struct options){.rank = NO_LIMIT,
                                .policy = {.max_recordings = NO_LIMIT,
                                           .no_recordings_after = NO_LIMIT,
                                           .max_memory = NO_LIMIT,
                                           .max_growth = NO_LIMIT}};
    choose_colour(COLOUR_AUTO);
    for (int code; (code = getopt_long(count, arguments, letters, known, NULL)) != -1;) {
        const char *typed = option_as_typed(code, arguments);
        enum option_id id = option_with_code(code);
        /* getopt takes abbreviations, which would let `check --all` mean --allow-no-graphs. */
        if (id == OPTION_COUNT || (code >= FIRST_LONG_CODE && strcmp(typed + 2, rows[id].name) != 0))
            fatal("%s %s; see graphwatch %s --help", typed, code == ':' ? "needs a value" : "is not an option here",
                  commands[command].name);
        /* A size that was typed with a space and no quotes arrives as two words. */
        bool unit_follows = (id == OPTION_MAX_MEMORY || id == OPTION_MAX_GROWTH) && optind < count &&
                            !optarg[strspn(optarg, "0123456789.")] && is_size_unit(arguments[optind]);
        apply(options, command, id, unit_follows ? format("%s%s", optarg, arguments[optind++]) : optarg);
    }
    for (int i = optind; i < count; i++)
        PUSH(&options->operands, arguments[i]);
    if (!options->operands.count && ends_with(commands[command].operands, "..."))
        fatal("usage: graphwatch %s [OPTION...] %s", commands[command].name, commands[command].operands);
    return options;
}
