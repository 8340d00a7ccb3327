/* The .gwt file, written through shared mappings so that SIGKILL loses no finished record.
 * Functions that return int give 0 or an errno value. */
#pragma once

#include "trace_format.h"

#include <limits.h>
#include <stdbool.h>

struct trace_file {
    char path[PATH_MAX];
    uint64_t device, inode;
    struct trace_header *header;
    uint8_t *slot; /* the mapping that holds `chunk` */
    struct chunk_header *chunk;
    uint8_t *cursor, *limit;
};

/* Creates STEM.gwt, or STEM-2.gwt and so on if that name is taken. */
int trace_file_create(struct trace_file *file, const char *stem);
/* Seals the chunk in hand, and opens the next. */
int trace_file_next_chunk(struct trace_file *file, bool opens_epoch);
/* Seals the last chunk, and gives back the space behind it. */
void trace_file_finish(struct trace_file *file);

/* Publishes the bytes up to `end`. */
static inline void trace_file_commit(struct trace_file *file, uint8_t *end)
{
    file->cursor = end;
    __atomic_store_n(&file->chunk->length, (uint32_t)(end - (uint8_t *)(file->chunk + 1)), __ATOMIC_RELEASE);
}
