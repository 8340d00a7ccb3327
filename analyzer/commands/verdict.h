/* What check, report and run --check share: the files that a verdict goes to. */
#pragma once

#include "options.h"

/* Fails now, and not after a long job or a long read, if those files cannot be written. */
void prepare_reports(const struct options *options);
/* Writes what --junit and --github ask for. */
void write_reports(const struct job *job, const struct outcome *outcome, const struct options *options);
/* Prints the outcome as check does, writes the reports, and gives check's exit status. */
int give_verdict(const struct job *job, const struct outcome *outcome, const struct options *options);
