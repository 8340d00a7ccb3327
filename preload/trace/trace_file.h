/* The .gwt file, written through shared mappings so that SIGKILL loses no finished record.
 * Functions that return int give 0 or an errno value. */
#pragma once

#include "base/containers.h"
#include "trace_format.h"

#include <limits.h>

/* The head and the digest may each take one slot in this many. */
enum { HEAD_SHARE = 4, DIGEST_SHARE = 4 };

/* A row of chunks that is being written. */
struct stream {
    uint8_t *cursor, *limit;
    struct chunk_header *chunk;
    uint8_t *slot; /* the mapping that holds `chunk` */
    uint32_t slot_index, epoch, chunks;
    struct delta_state previous;
    uint32_t written_thread;
    uint32_t tickets;
    uint32_t flushed; /* of a buffered chunk's length */
};

struct reusable_slot {
    uint32_t index, epoch;
};

struct trace_file {
    struct stream main, digest;
    struct trace_header *header;
    struct queued_event *queue; /* NULL if the file is buffered */
    uint32_t slots, most_slots;
    uint64_t start_us, size;
    /* The slots of the main stream that came after the head, oldest first from `oldest`, which go round at the cap. */
    bool head_is_closed;
    LIST_OF(struct reusable_slot) ring;
    size_t oldest;
    bool is_buffered; /* the file system cannot map it, so records reach it only when flushed */
    bool lock_needs_descriptor;
    int kept_descriptor; /* or 0 */
    uint64_t device, inode;
    char path[PATH_MAX];
};

/* Creates STEM.gwt, or STEM-2.gwt and so on if that name is taken. */
int trace_file_create(struct trace_file *file, const char *stem, uint64_t most_bytes);
/* Seals the stream's chunk, and opens the next: in a new slot, or at the cap in the oldest that may be used again. */
int trace_file_next_chunk(struct trace_file *file, struct stream *stream, uint32_t epoch, uint32_t flags);
/* Writes out a buffered file. */
int trace_file_flush(struct trace_file *file);
/* Seals the last chunks, and gives back the space behind them. */
int trace_file_finish(struct trace_file *file);
/* In the child of a fork, which must not keep the lock once its parent has died. */
void trace_file_leave_to_parent(struct trace_file *file);

/* False once the file has been emptied or written over. */
static inline bool trace_file_is_intact(const struct trace_file *file)
{
    return file->header->start_us == file->start_us;
}

/* Publishes the bytes up to `end`. */
static inline void stream_commit(struct stream *stream, uint8_t *end)
{
    stream->cursor = end;
    uint32_t length = end - (uint8_t *)(stream->chunk + 1);
    __atomic_store_n(&stream->chunk->committed, (uint64_t)stream->tickets << 32 | length, __ATOMIC_RELEASE);
}
