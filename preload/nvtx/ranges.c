#include "ranges.h"

#include "base/containers.h"
#include "base/utf8.h"
#include "lookup/nvtx_abi.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Names often hold a counter, so only the first ones get ids. Later ones are written out each time. */
enum { NAME_SIZE = 128, MOST_INTERNED = 4096 };

struct range {
    uint64_t id;
    uint32_t thread;
    const char *domain; /* one of `copies`, or NULL */
    char name[NAME_SIZE];
};

/* Taken after the recorder's lock, if both are held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL bool busy; /* a signal handler may use NVTX on top of us */
static THREAD_LOCAL uint32_t thread_id;

static struct range open_ranges[TRACE_MAX_OPEN_RANGES]; /* oldest first */
static size_t open_count;
static struct map copies;   /* by the hash of the text */
static struct map names;    /* of handles */
static struct map interned; /* ids, by the hash of the text */

struct visit {
    bool entered, records;
    int kept_error;
};

static struct visit enter(void)
{
    if (busy || __atomic_load_n(&recorder_state, __ATOMIC_ACQUIRE) == RECORDER_OFF)
        return (struct visit){0};
    busy = true;
    struct visit visit = {true, false, errno};
    if (UNLIKELY(!thread_id))
        thread_id = syscall(SYS_gettid);
    visit.records = recorder_enter();
    pthread_mutex_lock(&lock);
    /* The trace has just been opened, perhaps with the ranges as they were before this call. */
    if (!visit.records && recorder_is_on()) {
        pthread_mutex_unlock(&lock);
        visit.records = recorder_enter();
        pthread_mutex_lock(&lock);
    }
    return visit;
}

static void leave(const struct visit *visit)
{
    if (!visit->entered)
        return;
    pthread_mutex_unlock(&lock);
    if (visit->records)
        recorder_leave();
    errno = visit->kept_error;
    busy = false;
}

#define VISIT __attribute__((cleanup(leave))) struct visit visit = enter()

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child that is forked before CUDA is used may open a trace of its own. Only the forking thread lives on in it. */
static void after_fork_in_child(void)
{
    uint32_t parent = thread_id;
    thread_id = getpid();
    size_t kept = 0;
    for (size_t i = 0; i < open_count; i++) {
        if (open_ranges[i].thread != parent)
            continue;
        open_ranges[kept] = open_ranges[i];
        open_ranges[kept++].thread = thread_id;
    }
    open_count = kept;
    after_fork();
}

/* Not at load time: the later a handler is set, the sooner it runs, and `lock` must be taken before an allocator's. */
void ranges_prepare(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static uint64_t key_of(void *scope, const void *handle)
{
    return mix(mix(1, (uintptr_t)scope), (uintptr_t)handle);
}

static const char *name_of(void *scope, const void *handle)
{
    return handle ? (const char *)map_get(&names, key_of(scope, handle)) : NULL;
}

static void copy_as_utf8(char name[NAME_SIZE], const wchar_t *text)
{
    char *at = name;
    for (; *text && at + LONGEST_CHARACTER < name + NAME_SIZE; text++)
        at = put_utf8(at, *text);
    *at = '\0';
}

static void copy_name(char name[NAME_SIZE], void *domain, struct nvtx_text text)
{
    const char *plain = text.type == NVTX_TEXT_ASCII        ? text.value
                        : text.type == NVTX_TEXT_REGISTERED ? name_of(domain, text.value)
                                                            : NULL;
    if (text.type == NVTX_TEXT_WIDE && text.value)
        copy_as_utf8(name, text.value);
    else
        *(char *)mempcpy(name, plain ?: "", plain ? strnlen(plain, NAME_SIZE - 1) : 0) = '\0';
}

void *ranges_name_handle(void *scope, void *handle, struct nvtx_text text)
{
    VISIT;
    if (!visit.entered)
        return handle;
    char name[NAME_SIZE];
    copy_name(name, NULL, text);
    uint64_t hash = hash_bytes(name, strlen(name));
    char *copy = (char *)map_get(&copies, hash);
    if (!copy && (copy = strdup(name)))
        map_put(&copies, hash, (uintptr_t)copy);
    handle = handle ?: copy;
    if (copy)
        map_put(&names, key_of(scope, handle), (uintptr_t)copy);
    return handle;
}

/* Gives the name an id and empties it, if there is an id to spare. */
static uint32_t intern_name(struct text *name)
{
    uint64_t hash = hash_bytes(name->bytes, name->length);
    uint32_t id = map_get(&interned, hash);
    if (!id && interned.count < MOST_INTERNED && (id = intern_text(name->bytes, name->length)))
        map_put(&interned, hash, id);
    name->length = id ? 0 : name->length;
    return id;
}

static struct text as_text(const char *name)
{
    return (struct text){name, strlen(name)};
}

static void drop(size_t index)
{
    memmove(&open_ranges[index], &open_ranges[index + 1], (--open_count - index) * sizeof *open_ranges);
}

void ranges_begin(uint64_t id, void *domain, struct nvtx_text text)
{
    VISIT;
    if (!visit.entered)
        return;
    if (open_count == TRACE_MAX_OPEN_RANGES)
        drop(0);
    struct range *range = &open_ranges[open_count++];
    range->id = id;
    range->thread = thread_id;
    range->domain = name_of(SCOPE_OF_DOMAINS, domain);
    copy_name(range->name, domain, text);
    if (!visit.records)
        return;
    struct record_range_begin record = {id, intern_string(range->domain), .rare_name = as_text(range->name)};
    record.name = intern_name(&record.rare_name);
    emit_range_begin(&record);
}

void ranges_end(uint64_t id, void *domain)
{
    VISIT;
    if (!visit.entered)
        return;
    const char *domain_name = name_of(SCOPE_OF_DOMAINS, domain);
    for (size_t i = open_count; i--;) {
        const struct range *range = &open_ranges[i];
        if (range->id != id || range->domain != domain_name || (id == RANGE_PUSHED && range->thread != thread_id))
            continue;
        if (visit.records)
            EMIT(range_end, .id = id, .domain = intern_string(domain_name));
        drop(i);
        return;
    }
}

void ranges_mark(void *domain, struct nvtx_text text)
{
    VISIT;
    if (!visit.records)
        return;
    char name[NAME_SIZE];
    copy_name(name, domain, text);
    struct record_mark record = {intern_string(name_of(SCOPE_OF_DOMAINS, domain)), .rare_name = as_text(name)};
    record.name = intern_name(&record.rare_name);
    emit_mark(&record);
}

void ranges_restate(void)
{
    pthread_mutex_lock(&lock);
    for (const struct range *range = open_ranges; range < open_ranges + open_count; range++)
        EMIT(open_range, .id = range->id, .thread = range->thread, .domain = intern_string(range->domain),
             .name = as_text(range->name));
    pthread_mutex_unlock(&lock);
}
