/* The analyzer keeps its memory to the end, leaves through exit(), and caches in static variables. The linker hands
 * this file its calls of every function that has a WRAP below, so the product need not know that it is being fuzzed. */
#include "sandbox.h"

#include "support/base.h"

#include <assert.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <jansson.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRAP(name, ...) \
    __typeof__(name) __real_##name, __wrap_##name; \
    __typeof__(name(__VA_ARGS__)) __wrap_##name

int analyzer_main(int count, char **arguments);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *block);

static jmp_buf way_out;
static bool inside;
static int status;
static const char *visible_folders[2];

/* ---- What the analyzer holds: an open-addressed table, in which a thing that was given back has no `release` */

struct holding {
    void *thing;
    void (*release)(void *thing);
};

static struct {
    struct holding *slots;
    size_t size, used;
} held;

enum { FIRST_TABLE_SIZE = 1 << 12 };

static struct holding *slot_of(void *thing)
{
    size_t at = mix(0, (uintptr_t)thing) & (held.size - 1);
    while (held.slots[at].thing && held.slots[at].thing != thing)
        at = (at + 1) & (held.size - 1);
    return &held.slots[at];
}

static void resize_table(size_t size)
{
    __typeof__(held) old = held;
    held = (__typeof__(held)){__real_calloc(size, sizeof *held.slots), size, 0};
    for (size_t i = 0; i < old.size; i++) {
        if (old.slots[i].release) {
            *slot_of(old.slots[i].thing) = old.slots[i];
            held.used++;
        }
    }
    __real_free(old.slots);
}

static void *hold(void *thing, void (*release)(void *))
{
    if (!inside || !thing)
        return thing;
    if (2 * ++held.used > held.size)
        resize_table(2 * held.size);
    *slot_of(thing) = (struct holding){thing, release};
    return thing;
}

static void *let_go(void *thing)
{
    if (inside)
        slot_of(thing)->release = NULL;
    return thing;
}

static void release_all(void)
{
    for (size_t i = 0; i < held.size; i++)
        if (held.slots[i].release)
            held.slots[i].release(held.slots[i].thing);
    held.size = 0;
    resize_table(FIRST_TABLE_SIZE);
}

/* ---- The analyzer's calls */

WRAP(malloc, 0)(size_t size)
{
    return hold(__real_malloc(size), __real_free);
}

WRAP(calloc, 0, 0)(size_t count, size_t size)
{
    return hold(__real_calloc(count, size), __real_free);
}

WRAP(realloc, NULL, 0)(void *block, size_t size)
{
    return hold(__real_realloc(let_go(block), size), __real_free);
}

WRAP(reallocarray, NULL, 0, 0)(void *block, size_t count, size_t size)
{
    return hold(__real_reallocarray(let_go(block), count, size), __real_free);
}

WRAP(strndup, "", 0)(const char *text, size_t length)
{
    return hold(__real_strndup(text, length), __real_free);
}

WRAP(vasprintf, NULL, "%s", NULL)(char **text, const char *format, va_list arguments)
{
    int length = __real_vasprintf(text, format, arguments);
    hold(length < 0 ? NULL : *text, __real_free);
    return length;
}

WRAP(free, NULL)(void *block)
{
    __real_free(let_go(block));
}

WRAP(fclose, stdin)(FILE *file)
{
    return __real_fclose(let_go(file));
}

static void close_file(void *file)
{
    __real_fclose(file);
}

WRAP(fopen, "", "")(const char *path, const char *mode)
{
    return hold(__real_fopen(path, mode), close_file);
}

static void end_session(void *session)
{
    dwfl_end(session);
}

WRAP(dwfl_begin, NULL)(const Dwfl_Callbacks *callbacks)
{
    return hold(__real_dwfl_begin(callbacks), end_session);
}

/* A trace names modules and source files, and the analyzer asks about each before it opens it. */
WRAP(stat, "", &(struct stat){0})(const char *path, struct stat *found)
{
    bool visible = starts_with(path, visible_folders[0]) || starts_with(path, visible_folders[1]);
    if (!inside || (visible && !strstr(path, "..")))
        return __real_stat(path, found);
    errno = ENOENT;
    return -1;
}

/* One core, so one thread. */
WRAP(sched_getaffinity, 0, 0, NULL)(pid_t process, size_t size, cpu_set_t *cores)
{
    (void)process;
    CPU_ZERO_S(size, cores);
    CPU_SET_S(0, size, cores);
    return 0;
}

WRAP(exit, 0)(int exit_status)
{
    if (!inside)
        __real_exit(exit_status);
    status = exit_status;
    longjmp(way_out, 1);
}

/* ---- Static variables */

extern char first_data, last_data, first_zeroed, last_zeroed;
extern __thread char first_local, last_local;

static struct {
    char *start, *end, *at_first;
} sections[3];

/* Not memcpy, which would object to the red zones between the variables. */
static void copy_unchecked(volatile char *to, const char *from, size_t length)
{
    while (length--)
        *to++ = *from++;
}

void sandbox_open(const char *scratch, const char *project)
{
    visible_folders[0] = scratch;
    visible_folders[1] = project;
    __typeof__(sections) marked = {
        {&first_data, &last_data, NULL}, {&first_zeroed, &last_zeroed, NULL}, {&first_local, &last_local, NULL}};
    assert(marked[1].start < (char *)&before_complaint && (char *)&before_complaint < marked[1].end);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        sections[i] = marked[i];
        sections[i].at_first = malloc(marked[i].end - marked[i].start);
        copy_unchecked(sections[i].at_first, marked[i].start, marked[i].end - marked[i].start);
    }
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    resize_table(FIRST_TABLE_SIZE);
}

/* A refusal can come while a trace is open. */
static void close_traces(int lowest_free)
{
    while (!close(lowest_free))
        lowest_free++;
}

int sandbox_run(int count, char **arguments)
{
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    optind = 0;
    inside = true;
    if (!setjmp(way_out))
        status = analyzer_main(count, arguments);
    inside = false;
    release_all();
    close_traces(lowest_free);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        copy_unchecked(sections[i].start, sections[i].at_first, sections[i].end - sections[i].start);
    return status;
}
