/* Decides the verdict. */
#pragma once

#include "outcome.h"

struct outcome *judge(const struct job *job, const struct policy *policy);
const char *verdict_name(enum exit_status status);
