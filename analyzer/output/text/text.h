/* Output for people. */
#pragma once

#include "gate/gate.h"

/* The findings, and the verdict under them. */
void print_outcome(const struct job *job, const struct outcome *outcome);
typedef VECTOR(struct property) field_list;
/* The command, software, devices and settings. The caller releases the list. */
field_list describe_setup(const struct process *process);
void print_summary(const struct job *job);
/* Unless `everything` is set, long lists are cut to their two ends. */
void print_history(const struct process *process, bool everything);

enum axis { AXIS_AUTO, AXIS_STEPS, AXIS_TIME };
void print_memory(const struct job *job, const struct process *process, const struct device *device, enum axis axis,
                  bool everything);
void print_inventory(const struct inventory *inventory, const struct device *device, bool everything);
/* Nothing, unless the interpreter gave names. */
/* `failure` is that of the inventory's process, if the inventory is of that moment. */
void print_segments(const struct inventory *inventory, uint64_t device, const struct out_of_memory *failure,
                    const char *title, bool everything);
void print_roles(const struct inventory *inventory, uint64_t device, const char *title, bool everything);
