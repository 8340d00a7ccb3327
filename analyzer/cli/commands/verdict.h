/* What check, report and run --check share: the files that a verdict goes to. */
#pragma once

#include "commands.h"

#include <stdio.h>

/* Fails if the file that this option names holds a trace or a baseline. */
void protect_from(const char *option, const char *path);
/* Makes the file's folders. Both fail if it cannot be written. */
FILE *open_report(const char *path, const char *mode);
void close_report(FILE *file, const char *path);

/* Fails now, and not after a long job or a long read, if those files cannot be written. */
void prepare_reports(const struct options *options);
/* Writes what --html and --junit ask for, over what was there. */
void write_report_files(const struct job *job, const struct outcome *outcome, const struct options *options);
/* Also adds what --github asks for, which cannot be taken back. */
void write_reports(const struct job *job, const struct outcome *outcome, const struct options *options);
/* Prints the outcome as check does, writes the reports, and gives check's exit status. */
int give_verdict(const struct job *job, const struct outcome *outcome, const struct options *options);
