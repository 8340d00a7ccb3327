/* When steps begin and end, as a reading passes. */
#pragma once

#include "load/loader.h"

struct step_clock {
    uint64_t step, began, ended;
};

/* Call it after each record. If a step has just ended, gives that one; otherwise `step` is 0. The last step ends with
 * the program's last work, and not with its clean-up; if no record follows that, the clock is left holding it. */
static inline struct step_clock step_clock_follow(struct step_clock *clock, const struct loader *loader)
{
    const struct process *process = loader->process;
    uint64_t step = process->ledger.now.position > process->last_work ? 0 : process->steps.step;
    struct step_clock ended = {0};
    if (step != clock->step) {
        ended = *clock;
        ended.ended = step ? loader->time : clock->ended;
        *clock = (struct step_clock){.step = step, .began = loader->time};
    }
    clock->ended = loader->time;
    return ended;
}
