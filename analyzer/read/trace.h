/* One .gwt file: its header, and the chunks that can be read. */
#pragma once

#include "layout.h"

#define SUMMARY_SUFFIX ".gws"

struct chunk {
    struct chunk_header header;
    uint64_t offset; /* of its records */
    bool cut;
};

struct trace {
    const char *path, *name; /* the name is safe to print */
    uint64_t size;
    struct trace_header header;
    const struct trace_layout *layout;
    bool running;
    /* In reading order, with the lengths that they had on opening, so that every pass over a live trace agrees. */
    VECTOR(struct chunk) chunks;
    VECTOR(struct queued_event) queued; /* they follow the last chunk */
    /* Not 0: the size cap dropped the epochs before this one, back to the head. The digest's chunks stand for them. */
    uint32_t resuming_epoch;
    const char *damage; /* what is wrong with the file, if anything */
};

void trace_close(struct trace *trace);
/* Keeps the first complaint. */
void trace_note_damage(struct trace *trace, const char *damage);
/* "exit 0", "killed" or "running" */
const char *name_ending(const struct trace *trace);
/* "exit", "killed" or "running" */
const char *trace_ending(const struct trace *trace);
