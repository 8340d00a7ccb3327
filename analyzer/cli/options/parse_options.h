/* Reads the command line. */
#pragma once

#include "options.h"

/* Fails, with a suggestion, if there is no such command. */
enum command_id command_named(const char *name);
/* Takes the arguments from the command's name on. Exits after --help, or if they are wrong. */
struct options *parse_options(enum command_id command, int count, char **arguments);
