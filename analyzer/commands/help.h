/* What --help prints. */
#pragma once

#include "options.h"

#include <stdio.h>

void print_help(FILE *stream);
void print_command_help(enum command_id id);
