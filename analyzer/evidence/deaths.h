/* Which rank died first, by the findings and by the clocks. */
#pragma once

#include "findings/finding.h"

/* Whether one of the findings is a fault that ends the process. */
bool is_blamed(const struct process *process, const finding_list *findings);

/* NULL if none died, or nothing tells which was first. */
const struct process *first_to_die(const struct job *job, const finding_list *findings);
/* A line for the verdict, or NULL if the job has no ranks that died. */
const char *describe_deaths(const struct job *job, const finding_list *findings);
/* "ncclAllReduce at train.py:60" */
const char *describe_last_work(const struct process *process);
