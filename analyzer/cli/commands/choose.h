/* Which processes, and which moment, the options ask about. */
#pragma once

#include "commands.h"

typedef uint64_t process_measure(const struct process *process);

/* The rank that was named; or all, if `all` is set; or else the process of which the measure is greatest. */
process_list choose_processes(const struct job *job, const struct options *options, bool all, process_measure *measure);
/* Says which processes and runs were left out. */
void print_left_out(const struct job *job, const process_list *chosen);
/* Fails if --at names a moment that the trace does not reach. */
struct moment choose_moment(const struct process *process, const struct device *device, const struct options *options);

uint64_t recordings_of(const struct process *process);
uint64_t peak_memory_of(const struct process *process);
