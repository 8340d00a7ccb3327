/* Puts a finding's advice in the terms of the library that it happened in. frameworks.def has the cures. */
#pragma once

#include "finding.h"

void fit_advice_to_libraries(struct finding *finding);
