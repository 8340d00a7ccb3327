/* The command line. */
#pragma once

#include "output/terminal.h"
#include "output/text.h"
#include "rules/gate.h"

enum command_id {
#define COMMAND(name, operands, summary) COMMAND_##name,
#include "commands.def"
    COMMAND_COUNT
};

struct options {
    string_list operands;
    bool json, all, torch_snapshot;
    enum { WHEN_UNSAID, WHEN_END, WHEN_PEAK, WHEN_STEP, WHEN_TIME } at;
    uint64_t at_value;
    enum axis axis;
    long run;
    uint64_t rank;
    struct policy policy;
    const char *output, *ranks;
};

struct command {
    const char *name, *operands, *summary;
    int (*run)(const struct options *options);
};

extern const struct command commands[COMMAND_COUNT];

/* Takes the arguments from the command's name on. Exits after --help, or if they are wrong. */
struct options *parse_options(enum command_id command, int count, char **arguments);
void print_command_help(enum command_id id);

#define COMMAND(name, operands, summary) int command_##name(const struct options *options);
#include "commands.def"
