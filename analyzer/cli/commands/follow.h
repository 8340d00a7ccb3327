/* report --follow */
#pragma once

#include "commands.h"

enum stage { STAGE_FIRST, STAGE_NEWS, STAGE_LAST };
typedef void reporter(const struct job *job, const struct outcome *outcome, const struct options *options,
                      enum stage stage);

/* Reads the traces again and again until the job has ended, and reports at first, on news, and at the end. */
int follow(const struct options *options, reporter *report);
