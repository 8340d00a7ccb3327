/* What the gate made of a job. */
#pragma once

#include "run_rules.h"

struct outcome {
    enum exit_status status;
    string_list exceptions; /* those that ended processes */
    finding_list findings;
    uint64_t ignored;
    string_list why_inconclusive; /* why the run cannot pass even without an error */
    string_list notices;          /* what was left out, or could not be checked */
    string_list gone;             /* the baseline's findings that this run lacks */
};
