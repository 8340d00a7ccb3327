/* No descriptor stays open between chunks, save where the lock needs one: programs close, count and reuse descriptors
 * that they do not own. Anybody may change the file, so nothing that is read back from it decides where to write. */
#include "trace_file.h"

#include "bus_errors.h"
#include "trace_stop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_NAME_ATTEMPTS = 10000 };
/* Far from the numbers that the job's own files get. */
enum { LEAST_KEPT_DESCRIPTOR = 900 };

static const struct {
#define FIELD(kind, name) ENCODING_##kind
#define RECORD(tag, name, class, fields) uint8_t tag_of_##name, fields_of_##name[sizeof(fields)];
#include "trace_records.def"
} layouts = {
#define FIELD(kind, name) ENCODING_##kind
#define RECORD(tag, name, class, fields) tag, fields,
#include "trace_records.def"
};

struct whole_header {
    struct trace_header header;
    struct layout_header layout_header;
    uint8_t layouts[sizeof layouts];
};

_Static_assert(sizeof(struct whole_header) % sizeof(uint64_t) == 0, "a chunk's header must be aligned");

/* A buffered file is written from private memory. */
static void *map_part(const struct trace_file *file, int descriptor, size_t size, off_t offset)
{
    void *mapping = file->is_buffered ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, size, MADV_DONTFORK);
    if (!file->is_buffered)
        bus_errors_guard(mapping);
    return mapping;
}

static uint32_t length_of(const struct stream *stream)
{
    return stream->cursor - (uint8_t *)(stream->chunk + 1);
}

static int write_part(int descriptor, const void *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (written > 0)
            done += written;
        else if (!written || errno != EINTR)
            return written ? errno : EIO;
    }
    return 0;
}

/* The records go first, and then the header that counts them. */
static int flush_stream(const struct trace_file *file, struct stream *stream, int descriptor)
{
    if (!file->is_buffered || !stream->slot)
        return 0;
    const uint8_t *start = (const uint8_t *)stream->chunk, *unwritten = start + sizeof *stream->chunk + stream->flushed;
    off_t slot = (off_t)stream->slot_index * TRACE_CHUNK_SIZE;
    stream->flushed = length_of(stream);
    return write_part(descriptor, unwritten, stream->cursor - unwritten, slot + (unwritten - stream->slot))
               ?: write_part(descriptor, start, sizeof *stream->chunk, slot + (start - stream->slot));
}

static int flush_all(struct trace_file *file, int descriptor)
{
    return flush_stream(file, &file->main, descriptor)
               ?: flush_stream(file, &file->digest, descriptor)
                  ?: file->is_buffered ? write_part(descriptor, file->header, sizeof(struct whole_header), 0) : 0;
}

/* Disk is reserved first, since a store into a mapping that has none raises SIGBUS. */
static int reserve_slot(int descriptor, off_t offset)
{
    static char zeros[TRACE_CHUNK_SIZE];
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)offset + TRACE_CHUNK_SIZE > limit.rlim_cur)
        return EFBIG; /* going past the limit would raise SIGXFSZ */
    int error;
    while ((error = posix_fallocate(descriptor, offset, TRACE_CHUNK_SIZE)) == EINTR) {
    }
    /* One write makes all the slot's pages, at a fifth of what their page faults would cost. */
    return error ?: write_part(descriptor, zeros, sizeof zeros, offset);
}

static void seal_chunk(const struct stream *stream)
{
    struct chunk_header *chunk = stream->chunk;
    chunk->checksum = XXH3_64bits_withSeed(chunk + 1, length_of(stream), stream->chunks - 1);
    __atomic_store_n(&chunk->flags, chunk->flags | CHUNK_SEALED, __ATOMIC_RELEASE);
}

/* The epoch that is being written cannot be read without its start, so that is never given up. */
static int take_slot(struct trace_file *file, int descriptor, uint32_t epoch, uint32_t *index)
{
    *index = file->slots;
    if (*index < file->most_slots) /* the first was reserved for the header */
        return *index ? reserve_slot(descriptor, (off_t)*index * TRACE_CHUNK_SIZE) : 0;
    if (file->ring.count - file->oldest < 2 || file->ring.items[file->oldest].epoch == epoch)
        return EFBIG;
    *index = file->ring.items[file->oldest++].index;
    if (2 * file->oldest > file->ring.count) {
        file->ring.count -= file->oldest;
        memmove(file->ring.items, file->ring.items + file->oldest, file->ring.count * sizeof *file->ring.items);
        file->oldest = 0;
    }
    return 0;
}

/* Whenever the process is killed, the slot is whole as it was, or vacant, or whole as it will be. */
static void start_chunk(struct chunk_header *chunk, struct chunk_header wanted)
{
    uint32_t flags = wanted.flags;
    __atomic_store_n(&chunk->flags, wanted.flags = CHUNK_VACANT, __ATOMIC_SEQ_CST);
    *chunk = wanted;
    __atomic_store_n(&chunk->flags, flags, __ATOMIC_RELEASE);
}

static int open_chunk(struct trace_file *file, struct stream *stream, int descriptor, uint32_t epoch, uint32_t flags)
{
    uint32_t index;
    int error = take_slot(file, descriptor, epoch, &index);
    uint8_t *slot = error ? NULL : map_part(file, descriptor, TRACE_CHUNK_SIZE, (off_t)index * TRACE_CHUNK_SIZE);
    if (!slot)
        return error ?: errno;
    if (stream->slot) {
        seal_chunk(stream);
        error = flush_stream(file, stream, descriptor);
        bus_errors_unguard(stream->slot);
        munmap(stream->slot, TRACE_CHUNK_SIZE);
    }
    struct chunk_header *chunk = (struct chunk_header *)(slot + (index ? 0 : sizeof(struct whole_header)));
    start_chunk(chunk, (struct chunk_header){TRACE_CHUNK_MAGIC, flags, stream->chunks, .epoch = epoch,
                                             .tickets = stream->tickets});
    *stream = (struct stream){.cursor = (uint8_t *)(chunk + 1),
                              .limit = slot + TRACE_CHUNK_SIZE - (index ? 0 : TRACE_QUEUE_BYTES),
                              .chunk = chunk,
                              .slot = slot,
                              .slot_index = index,
                              .epoch = epoch,
                              .chunks = stream->chunks + 1,
                              .tickets = stream->tickets};
    if (index == file->slots) {
        __atomic_store_n(&file->header->slots, ++file->slots, __ATOMIC_RELEASE);
        file->size = (uint64_t)file->slots * TRACE_CHUNK_SIZE;
    }
    if (stream == &file->main && file->head_is_closed &&
        !LIST_APPEND(&file->ring, ((struct reusable_slot){index, epoch})))
        return ENOMEM;
    return error ?: flush_all(file, descriptor);
}

static int create_exclusively(struct trace_file *file, const char *stem)
{
    for (int attempt = 1; attempt <= MAX_NAME_ATTEMPTS; attempt++) {
        char number[16] = "";
        if (attempt > 1)
            snprintf(number, sizeof number, "-%d", attempt);
        if (snprintf(file->path, sizeof file->path, "%s%s" TRACE_SUFFIX, stem, number) >= (int)sizeof file->path) {
            errno = ENAMETOOLONG;
            break;
        }
        int descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

static int start_file(struct trace_file *file, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status))
        return errno;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    int error = reserve_slot(descriptor, 0);
    if (error)
        return error;
    struct trace_header *header = map_part(file, descriptor, TRACE_CHUNK_SIZE, 0);
    file->is_buffered = !header;
    file->queue = header ? (struct queued_event *)((uint8_t *)header + TRACE_CHUNK_SIZE - TRACE_QUEUE_BYTES) : NULL;
    if (!header && !(header = map_part(file, descriptor, sizeof(struct whole_header), 0)))
        return errno;
    /* The mapping keeps this lock for as long as the process lives, which tells readers that it does. */
    flock(descriptor, LOCK_EX | LOCK_NB);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    file->start_us = now.tv_sec * 1000000ull + now.tv_nsec / 1000;
    *header = (struct trace_header){.version = TRACE_VERSION,
                                    .header_size = sizeof(struct whole_header),
                                    .chunk_size = TRACE_CHUNK_SIZE,
                                    .start_us = file->start_us,
                                    .pid = getpid()};
    struct whole_header *whole = (struct whole_header *)header;
    whole->layout_header = (struct layout_header){sizeof layouts, (uint32_t)XXH3_64bits(&layouts, sizeof layouts)};
    memcpy(whole->layouts, &layouts, sizeof layouts);
    memcpy(header->magic, TRACE_MAGIC, sizeof header->magic);
    file->header = header;
    return open_chunk(file, &file->main, descriptor, 0, CHUNK_OPENS_EPOCH);
}

static bool is_of_file(const struct trace_file *file, int descriptor, struct stat *status)
{
    return !fstat(descriptor, status) && status->st_dev == file->device && status->st_ino == file->inode;
}

static int reopen(const struct trace_file *file)
{
    struct stat status;
    int descriptor = open(file->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return descriptor;
    bool is_same = is_of_file(file, descriptor, &status);
    if (is_same && (uint64_t)status.st_size >= file->size && trace_file_is_intact(file))
        return descriptor;
    close(descriptor);
    errno = is_same ? STOP_CONTENTS_LOST : ESTALE;
    return -1;
}

/* The job may have closed it, and may have a file of its own under that number by now. */
static bool keeps_descriptor(const struct trace_file *file)
{
    struct stat status;
    return file->kept_descriptor && is_of_file(file, file->kept_descriptor, &status);
}

static void keep_lock(struct trace_file *file, int descriptor)
{
    if (descriptor == file->kept_descriptor)
        file->kept_descriptor = 0;
    if (!file->lock_needs_descriptor || keeps_descriptor(file) || flock(descriptor, LOCK_EX | LOCK_NB))
        return;
    int kept = fcntl(descriptor, F_DUPFD_CLOEXEC, LEAST_KEPT_DESCRIPTOR);
    kept = kept < 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : kept;
    file->kept_descriptor = kept < 0 ? 0 : kept;
}

/* On an overlay file system a mapping holds the file beneath, and so the lock ends with its descriptor. */
static void check_lock(struct trace_file *file)
{
    int descriptor = reopen(file);
    if (descriptor < 0)
        return;
    file->lock_needs_descriptor = !flock(descriptor, LOCK_SH | LOCK_NB);
    keep_lock(file, descriptor);
    close(descriptor);
}

void trace_file_leave_to_parent(struct trace_file *file)
{
    if (keeps_descriptor(file))
        close(file->kept_descriptor);
    file->kept_descriptor = 0;
}

int trace_file_create(struct trace_file *file, const char *stem, uint64_t most_bytes)
{
    file->most_slots = most_bytes / TRACE_CHUNK_SIZE < UINT32_MAX ? most_bytes / TRACE_CHUNK_SIZE : UINT32_MAX;
    int descriptor = create_exclusively(file, stem);
    if (descriptor < 0)
        return errno;
    int error = start_file(file, descriptor);
    close(descriptor);
    if (error)
        unlink(file->path);
    else
        check_lock(file);
    return error;
}

int trace_file_next_chunk(struct trace_file *file, struct stream *stream, uint32_t epoch, uint32_t flags)
{
    int descriptor = reopen(file);
    if (descriptor < 0)
        return errno;
    keep_lock(file, descriptor);
    int error = open_chunk(file, stream, descriptor, epoch, flags);
    close(descriptor);
    return error;
}

int trace_file_flush(struct trace_file *file)
{
    int descriptor = reopen(file);
    if (descriptor < 0)
        return errno;
    int error = flush_all(file, descriptor);
    close(descriptor);
    return error;
}

/* Other threads may still store into the queue, which would raise SIGBUS once the file ends before it. */
static bool detach_queue(const struct trace_file *file)
{
    enum { WHOLE_PAGES = TRACE_CHUNK_SIZE / 2 };
    return !file->queue || mmap((uint8_t *)file->header + TRACE_CHUNK_SIZE - WHOLE_PAGES, WHOLE_PAGES,
                                PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

int trace_file_finish(struct trace_file *file)
{
    int descriptor = reopen(file), error = descriptor < 0 ? errno : 0;
    struct stream *streams[] = {&file->main, &file->digest};
    for (size_t i = 0; error != STOP_CONTENTS_LOST && i < COUNT_OF(streams) && streams[i]->slot; i++) {
        const struct stream *stream = streams[i];
        seal_chunk(stream);
        if (error || stream->slot_index != file->slots - 1 || (!stream->slot_index && !detach_queue(file)))
            continue;
        file->size = (uint64_t)stream->slot_index * TRACE_CHUNK_SIZE + (stream->cursor - stream->slot);
        (void)!ftruncate(descriptor, (off_t)file->size); /* if it fails, the file only ends in unused space */
    }
    if (!error)
        close(descriptor);
    return error;
}
