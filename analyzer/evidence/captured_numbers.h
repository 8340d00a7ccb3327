/* Python numbers that went into a capture, have changed since, and whose graph was replayed after that. */
#pragma once

#include "model/job/process.h"

struct frozen_number {
    const struct changed_number *number;
    const struct recording *recording;
    uint32_t stack; /* that took it in */
    bool of_optimizer;
    bool is_one_of_two; /* its line is a conditional expression, which may have taken a tensor instead */
};

typedef VECTOR(struct frozen_number) frozen_number_list;

/* The caller releases the list. */
frozen_number_list find_frozen_numbers(const struct process *process);
