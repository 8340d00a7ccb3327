/* Each command is the function command_NAME in NAME.c, and returns the exit status. */
#pragma once

#include "cli/options/options.h"

#define COMMAND(name, operands, summary) int command_##name(const struct options *options);
#include "cli/options/commands.def"
