/* The fields that a trace's writer gave each record, which may be more or fewer than this release knows. */
#pragma once

#include "support/base.h"
#include "trace_format.h"

enum { TAGS = 256 };

struct trace_layout {
    const char *fields[TAGS]; /* a letter for the encoding of each; NULL if the writer had no such record */
};

/* What this release writes. */
extern const struct trace_layout own_layout;

/* Returns NULL, with the reason in `problem`, if no record could be read with it. */
const struct trace_layout *read_layout(int descriptor, const struct trace_header *header, const char **problem);
