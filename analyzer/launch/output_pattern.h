/* GRAPHWATCH_OUTPUT, as the analyzer sees it. */
#pragma once

#include "support/base.h"

/* Marks the traces of one `run --check`. */
#define CHECK_VARIABLE "GRAPHWATCH_RUN_CHECK"

/* The pattern that `run` gives the shim: the one asked for, or else the variable's, or else the default. */
const char *output_pattern(const char *asked);
/* The folder that this process would write to. `unset` gains the variables that it names in vain. */
const char *expand_output(const char *pattern, string_list *unset);
/* The traces, in every folder that the pattern may have given, whose CHECK_VARIABLE is this. */
string_list traces_of_run(const char *pattern, const char *run);
