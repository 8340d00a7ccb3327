/* Which recordings were worth making. It goes by replays and never by time, so a fast GPU and a slow one agree. */
#pragma once

#include "model/job/process.h"

/* The group, less the recordings that had earned their cost when they were replaced. The caller releases its list. */
struct group without_paid_recordings(const struct process *process, const struct group *group);
