#pragma once

#include "gate/gate.h"

#include <stdio.h>

/* A test case for each finding and for each rule that found nothing, and one for whether there was enough to check. */
void write_junit(FILE *file, const struct job *job, const struct outcome *outcome);
