#pragma once

#include "trace.h"

struct inputs {
    VECTOR(struct trace) traces;
    bool has_folder;
};

/* Opens the named files, and those under the named folders, each once. Fails if one cannot be read at all. */
struct inputs inputs_open(const string_list *paths);
