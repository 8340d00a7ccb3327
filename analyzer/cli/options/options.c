#include "options.h"

#define IN(command) (1u << COMMAND_##command)
#define IN_ALL (~0u)
#define IN_JUDGES (IN(check) | IN(report) | IN(run))
#define IN_VIEWS (IN(graphs) | IN(memory) | IN(steps))
#define IN_MODELS (IN(check) | IN(report) | IN(ranks) | IN_VIEWS)

const struct command commands[COMMAND_COUNT] = {
#define COMMAND(name, operands, summary) {#name, operands, summary},
#include "commands.def"
};

#define CHECKED_OFFSET(kind, field) \
    _Generic(&((struct options *)0)->field, kind##_value * : offsetof(struct options, field))
const struct option_row option_rows[] = {
#define OPTION(kind, field, name, letter, value, commands, help) \
    {name, value, help, CHECKED_OFFSET(kind, field), KIND_##kind, commands, letter},
#define OPTION_FOR OPTION
#include "options.def"
    {0},
};
