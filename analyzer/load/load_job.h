/* Traces to a job. */
#pragma once

#include "model/job/job.h"
#include "read/inputs.h"

enum { RUN_LATEST = 0, RUN_ALL = -1, RUN_ALL_BUT_RESTARTED = -2 };

/* Reads the traces under the paths. `run` counts from 1, or is one of those. Fails on unreadable input. */
struct job *job_load(const string_list *paths, long run);
/* The same for inputs that are open, which it releases, and for processes that were read from summaries. */
struct job *job_load_inputs(struct inputs inputs, const process_list *summarized, long run);
