/* No descriptor stays open between chunks: programs close, count and reuse descriptors that they do not own. */
#include "trace_file.h"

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

static void *map_shared(int descriptor, size_t size, off_t offset)
{
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, size, MADV_DONTFORK);
    return mapping;
}

/* Disk is reserved first, since a store into a mapping that has none raises SIGBUS. */
static int reserve_slot(int descriptor, off_t offset)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)offset + TRACE_CHUNK_SIZE > limit.rlim_cur)
        return EFBIG; /* going past the limit would raise SIGXFSZ */
    int error;
    while ((error = posix_fallocate(descriptor, offset, TRACE_CHUNK_SIZE)) == EINTR) {
    }
    return error;
}

static void seal_chunk(struct chunk_header *chunk)
{
    chunk->checksum = XXH3_64bits_withSeed(chunk + 1, chunk->length, chunk->sequence);
    __atomic_store_n(&chunk->flags, chunk->flags | CHUNK_SEALED, __ATOMIC_RELEASE);
}

static int open_chunk(struct trace_file *file, int descriptor, uint32_t epoch, uint32_t flags)
{
    uint32_t index = file->header->slots;
    uint8_t *slot = map_shared(descriptor, TRACE_CHUNK_SIZE, (off_t)index * TRACE_CHUNK_SIZE);
    if (!slot)
        return errno;
    if (file->slot) {
        seal_chunk(file->chunk);
        munmap(file->slot, TRACE_CHUNK_SIZE);
    }
    file->slot = slot;
    file->chunk = (struct chunk_header *)(slot + (index ? 0 : sizeof *file->header));
    *file->chunk = (struct chunk_header){.magic = TRACE_CHUNK_MAGIC, .flags = flags, .sequence = index, .epoch = epoch};
    file->cursor = (uint8_t *)(file->chunk + 1);
    file->limit = slot + TRACE_CHUNK_SIZE;
    __atomic_store_n(&file->header->slots, index + 1, __ATOMIC_RELEASE);
    return 0;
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
    struct trace_header *header = map_shared(descriptor, sizeof *header, 0);
    if (!header)
        return errno;
    /* The mapping keeps this lock for as long as the process lives, which tells readers that it does. */
    flock(descriptor, LOCK_EX | LOCK_NB);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *header = (struct trace_header){.version = TRACE_VERSION,
                                    .header_size = sizeof *header,
                                    .chunk_size = TRACE_CHUNK_SIZE,
                                    .start_us = now.tv_sec * 1000000ull + now.tv_nsec / 1000,
                                    .pid = getpid()};
    memcpy(header->magic, TRACE_MAGIC, sizeof header->magic);
    file->header = header;
    return open_chunk(file, descriptor, 0, CHUNK_OPENS_EPOCH);
}

int trace_file_create(struct trace_file *file, const char *stem)
{
    int descriptor = create_exclusively(file, stem);
    if (descriptor < 0)
        return errno;
    int error = start_file(file, descriptor);
    close(descriptor);
    if (error)
        unlink(file->path);
    return error;
}

static int reopen(const struct trace_file *file)
{
    struct stat status;
    int descriptor = open(file->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 ||
        (!fstat(descriptor, &status) && status.st_dev == file->device && status.st_ino == file->inode))
        return descriptor;
    close(descriptor);
    errno = ESTALE;
    return -1;
}

int trace_file_next_chunk(struct trace_file *file, bool opens_epoch)
{
    int descriptor = reopen(file);
    if (descriptor < 0)
        return errno;
    int error = reserve_slot(descriptor, (off_t)file->header->slots * TRACE_CHUNK_SIZE);
    if (!error)
        error = open_chunk(file, descriptor, file->chunk->epoch + opens_epoch, opens_epoch ? CHUNK_OPENS_EPOCH : 0);
    close(descriptor);
    return error;
}

void trace_file_finish(struct trace_file *file)
{
    seal_chunk(file->chunk);
    int descriptor = reopen(file);
    if (descriptor < 0)
        return;
    off_t length = (off_t)(file->header->slots - 1) * TRACE_CHUNK_SIZE + (file->cursor - file->slot);
    (void)!ftruncate(descriptor, length); /* if it fails, the file only ends in unused space */
    close(descriptor);
}
