/* What --help prints, and what the man page and completion share with it. */
#pragma once

#include "options.h"

#include <stdio.h>

#define HELP_PURPOSE \
    "graphwatch finds the line that keeps a job's CUDA graphs re-recording, its GPU memory growing, or its ranks " \
    "hanging."
#define HELP_EXAMPLE \
    "  graphwatch run -- python train.py      (or: LD_PRELOAD=$(graphwatch --lib) python train.py)\n" \
    "  graphwatch check " TRACE_DEFAULT_FOLDER "\n"
#define HELP_TRACE "TRACE is a " TRACE_SUFFIX " file, or a folder of them."

/* An option that stands in place of a command. */
struct lone_option {
    const char *name, *help;
    void (*print)(void);
};

/* The last is followed by one with no name. */
extern const struct lone_option lone_options[];

/* "graphwatch check [OPTION...] TRACE..." */
const char *usage_of(enum command_id id);
/* With a capital and a full stop. */
const char *as_sentence(const char *text);
void print_help(FILE *stream);
void print_command_help(enum command_id id);
