#include "open_trace.h"

#include "queued.h"
#include "version.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_CHUNK_SIZE = 4 << 10, MAX_CHUNK_SIZE = 64 << 20, MAX_HEADER_SIZE = 64 << 10, RING_SHARE_AT_RISK = 4 };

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
        header->header_size < sizeof *header || header->header_size > MIN(header->chunk_size / 2, MAX_HEADER_SIZE))
        return "the trace's header is damaged";
    const char *problem = NULL;
    trace->layout = read_layout(descriptor, header, &problem);
    return problem;
}

static void note_cut(struct trace *trace)
{
    trace_note_damage(trace,
                      format("the trace is cut off after %" PRIu64 " bytes; it was read up to the cut", trace->size));
}

static bool is_of_digest(const struct chunk *chunk)
{
    return chunk->header.flags & CHUNK_OF_DIGEST;
}

static int by_sequence(const void *a, const void *b)
{
    const struct chunk *left = a, *right = b;
    return ORDER(is_of_digest(left), is_of_digest(right)) ?: ORDER(left->header.sequence, right->header.sequence);
}

/* Where the main stream can be read again after the epochs that were dropped, or `main_end` if nowhere. A process that
 * still runs is about to write over its oldest chunks, so those are left out too. */
static size_t find_tail(const struct trace *trace, size_t head_end, size_t main_end)
{
    const struct chunk *chunks = trace->chunks.items;
    size_t start = main_end, wanted = head_end + (trace->running ? (main_end - head_end) / RING_SHARE_AT_RISK : 0);
    for (size_t at = main_end; at-- > head_end && (at >= wanted || start == main_end);)
        start = chunks[at].header.flags & CHUNK_OPENS_EPOCH ? at : start;
    return start;
}

/* Puts the digest between the head and the tail if epochs were dropped there, and otherwise leaves it out. */
static void arrange_chunks(struct trace *trace)
{
    SORT(&trace->chunks, by_sequence);
    const struct chunk *chunks = trace->chunks.items;
    size_t count = trace->chunks.count, main_end = count, head_end = 0;
    while (main_end && is_of_digest(&chunks[main_end - 1]))
        main_end--;
    while (main_end < count && head_end < main_end && chunks[head_end].header.epoch < chunks[main_end].header.epoch)
        head_end++;
    trace->chunks.count = main_end;
    if (!head_end || head_end == main_end ||
        chunks[head_end].header.sequence == chunks[head_end - 1].header.sequence + 1)
        return;
    size_t tail = find_tail(trace, head_end, main_end),
           parts[][2] = {{0, head_end}, {main_end, count}, {tail, main_end}};
    __typeof__(trace->chunks) arranged = {0};
    trace->resuming_epoch = tail < main_end ? chunks[tail].header.epoch : UINT32_MAX;
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        for (size_t at = parts[part][0]; at < parts[part][1]; at++)
            PUSH(&arranged, chunks[at]);
    RELEASE(&trace->chunks);
    trace->chunks = arranged;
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
        if (!(chunk.header.flags & CHUNK_VACANT))
            PUSH(&trace->chunks, chunk);
    }
    arrange_chunks(trace);
}

static const char *read_structure(struct trace *trace, int descriptor)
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
    queued_load(trace, descriptor);
    return NULL;
}

const char *trace_open(struct trace *trace, const char *path)
{
    *trace = (struct trace){.path = path, .name = printable(path, strlen(path))};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = read_structure(trace, descriptor);
    close(descriptor);
    return problem;
}
