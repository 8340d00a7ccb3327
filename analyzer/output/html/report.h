/* The report as one page that works offline. docs/html-report.md describes it. */
#pragma once

#include "gate/gate.h"

#include <stdio.h>

/* `rank` is the one whose timeline to include, or NO_LIMIT for those with the most to show. */
void write_html_report(FILE *file, const struct job *job, const struct outcome *outcome, uint64_t rank);
