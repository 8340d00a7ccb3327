#pragma once

#include "open_trace.h"

struct inputs {
    VECTOR(struct trace) traces;
    string_list summaries; /* their paths */
    bool has_folder;
};

/* Opens the named files, and those under the named folders, each once. Fails if one cannot be read at all. */
struct inputs inputs_open(const string_list *paths);
struct inputs inputs_open_with_summaries(const string_list *paths);
