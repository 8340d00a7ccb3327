#include "trace.h"

#include "version.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_CHUNK_SIZE = 4 << 10, MAX_CHUNK_SIZE = 64 << 20 };

void trace_note_damage(struct trace *trace, const char *damage)
{
    if (!trace->damage)
        trace->damage = damage;
}

const char *trace_ending(const struct trace *trace)
{
    return trace->header.ending == ENDING_EXIT ? "exit" : trace->running ? "running" : "killed";
}

const char *name_ending(const struct trace *trace)
{
    return trace->header.ending == ENDING_EXIT ? format("exit %u", trace->header.exit_status) : trace_ending(trace);
}

static const char *read_header(struct trace *trace, int descriptor)
{
    struct trace_header *header = &trace->header;
    ssize_t length = pread(descriptor, header, sizeof *header, 0);
    if (length < 0)
        return strerror(errno);
    if (!length)
        return "the file is empty";
    if (memcmp(header->magic, TRACE_MAGIC, MIN((size_t)length, sizeof header->magic)) != 0)
        return "not a graphwatch trace";
    if (header->version > TRACE_VERSION)
        return format("the trace has format version %u, newer than version %d, which graphwatch " GRAPHWATCH_VERSION
                      " reads; upgrade graphwatch",
                      header->version, TRACE_VERSION);
    if ((size_t)length < sizeof *header)
        return format("the trace is cut off inside its header, after %zd bytes", length);
    if (!header->version || header->chunk_size < MIN_CHUNK_SIZE || header->chunk_size > MAX_CHUNK_SIZE ||
        header->header_size < sizeof *header || header->header_size > MIN_CHUNK_SIZE / 2)
        return "the trace's header is damaged";
    return NULL;
}

static void note_cut(struct trace *trace)
{
    trace_note_damage(trace,
                      format("the trace is cut off after %" PRIu64 " bytes; it was read up to the cut", trace->size));
}

static int by_sequence(const void *a, const void *b)
{
    return ORDER(((const struct chunk *)a)->header.sequence, ((const struct chunk *)b)->header.sequence);
}

static void list_chunks(struct trace *trace, int descriptor)
{
    for (uint64_t slot = 0; slot < trace->header.slots; slot++) {
        uint64_t start = slot * trace->header.chunk_size + (slot ? 0 : trace->header.header_size);
        uint64_t end = (slot + 1) * trace->header.chunk_size;
        struct chunk chunk = {.offset = start + sizeof chunk.header};
        if (chunk.offset > trace->size ||
            pread(descriptor, &chunk.header, sizeof chunk.header, start) != sizeof chunk.header) {
            note_cut(trace);
            break;
        }
        if (chunk.header.magic != TRACE_CHUNK_MAGIC || chunk.header.length > end - chunk.offset) {
            trace_note_damage(trace, format("the trace is damaged at byte %" PRIu64, start));
            continue;
        }
        if ((chunk.cut = chunk.header.length > trace->size - chunk.offset)) {
            chunk.header.length = trace->size - chunk.offset;
            note_cut(trace);
        }
        PUSH(&trace->chunks, chunk);
    }
    SORT(&trace->chunks, by_sequence);
}

static const char *read_layout(struct trace *trace, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
        return "not a regular file";
    /* The lock is tested first and the size last, so a writer that grows or ends meanwhile seems neither cut nor
     * killed. */
    trace->running = flock(descriptor, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
    const char *problem = read_header(trace, descriptor);
    if (problem)
        return problem;
    trace->size = MAX(lseek(descriptor, 0, SEEK_END), 0);
    list_chunks(trace, descriptor);
    return NULL;
}

const char *trace_open(struct trace *trace, const char *path)
{
    *trace = (struct trace){.path = path, .name = printable(path, strlen(path))};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = read_layout(trace, descriptor);
    close(descriptor);
    return problem;
}
