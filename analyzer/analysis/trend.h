/* Whether a group's recording dies down, and why it happens. docs/analysis.md gives the reasoning. */
#pragma once

#include "model/job/process.h"

enum trend { TREND_FINE, TREND_SLOW, TREND_UNCLEAR, TREND_ONGOING };
enum cause { CAUSE_UNKNOWN, CAUSE_IDENTICAL, CAUSE_MOVED_INPUT, CAUSE_SHAPE, CAUSE_STRUCTURE, CAUSE_COUNT };

enum trend trend_of(const struct process *process, const struct group *group);
enum cause cause_of_group(const struct process *process, const struct group *group);
enum cause cause_of_recording(const struct recording *recording);
const char *cause_name(enum cause cause);
const char *trend_name(enum trend trend);

/* The group's first rounds set up what it needs. This says whether the recording came after them. */
bool is_past_warm_up(const struct process *process, const struct recording *recording);
/* Not launched since its group stopped recording. */
bool is_retired(const struct recording *recording);
/* Whether the run as a whole was still recording too often, at its end, to be called settled. */
bool ended_too_soon(const struct process *process);
/* A length of run that would show whether recording has stopped after that one. */
uint64_t steps_needed(const struct process *process, const struct recording *last);
