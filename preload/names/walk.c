#include "walk.h"

#include "base/redact.h"
#include "collections.h"
#include "compiler.h"
#include "numbers.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"
#include "walk_clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Since the start of the walk. Writing then takes less than is left of 20 ms. */
enum { NAMING_ENDS_US = 14000, WRITING_ENDS_US = 17000, TENSORS_PER_LOOK_AT_CLOCK = 64 };
enum { LONGEST_MESSAGE = 260, EXCEPTION_ARGUMENTS = 24 };

static struct raised_exception checked(py_object *value, py_object *traceback)
{
    return (struct raised_exception){value && py_is(value, IS_EXCEPTION) ? value : NULL,
                                     traceback && py_type(traceback) == py.PyTraceBack_Type ? traceback : NULL};
}

static struct raised_exception last_exception(void)
{
    return checked(py.PySys_GetObject("last_value"), py.PySys_GetObject("last_traceback"));
}

/* By the time that a failed allocation gets its walk, the functions that hold the memory may have been left. A worker
 * of multiprocessing catches what they raise, so its exit shows nothing of them either. */
static struct raised_exception handled_exception(void)
{
    py_object *parts[3];
    py.PyErr_GetExcInfo(&parts[0], &parts[1], &parts[2]);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        py.Py_DecRef(parts[i]); /* the thread holds them */
    return checked(parts[1], parts[2]);
}

static bool is_past(size_t done, uint64_t deadline)
{
    return done % TENSORS_PER_LOOK_AT_CLOCK == TENSORS_PER_LOOK_AT_CLOCK - 1 && walk_clock_is_past(deadline);
}

/* A tensor, by its path and then by its place among the search's. */
typedef uint64_t sort_key;

static int by_path(const void *a, const void *b)
{
    return (*(const sort_key *)a > *(const sort_key *)b) - (*(const sort_key *)a < *(const sort_key *)b);
}

static uint32_t intern_path(const struct paths *paths, uint32_t path)
{
    char text[LONGEST_PATH];
    path_spell(paths, path, text);
    return intern_jobs_string(text);
}

static const char *name_of_container(py_object *container)
{
    return is_cached_function(container) ? "lru_cache" : py_type_name(container);
}

static void write_holder(const struct paths *paths, uint32_t index, const struct tensor_facts *facts)
{
    const struct path *path = &paths->all.items[index];
    char shape[MOST_DIMENSIONS * 24] = "?";
    size_t length = facts->dimensions > MOST_DIMENSIONS;
    for (unsigned i = 0; facts->dimensions <= MOST_DIMENSIONS && i < facts->dimensions; i++)
        length += snprintf(shape + length, sizeof shape - length, "%s%" PRId64, i ? "," : "", facts->sizes[i]);
    EMIT(holder, .path = intern_path(paths, index), .owner = intern_jobs_string(py_text(path->owner)),
         .container = path->container ? intern_jobs_string(name_of_container(path->container)) : 0,
         .length = path->length, .role = path->role, .module = intern_path(paths, path->module), .type = facts->type,
         .graph_depth = facts->graph_depth, .shape = {shape, length},
         .limit = path->container ? limit_of(path->container) : 0);
}

static bool look_alike(const struct tensor_facts *a, const struct tensor_facts *b)
{
    return a->type == b->type && a->dimensions == b->dimensions && a->graph_depth == b->graph_depth &&
           !memcmp(a->sizes, b->sizes, sizeof a->sizes);
}

static void write_tensors(const struct search *search, const struct paths *paths, const sort_key *keys, size_t count,
                          uint64_t deadline)
{
    for (size_t i = 0; i < count && !is_past(i, deadline); i++) {
        const struct tensor_facts *facts = &search->tensors.items[(uint32_t)keys[i]].facts;
        if (!i || keys[i] >> 32 != keys[i - 1] >> 32 ||
            !look_alike(facts, &search->tensors.items[(uint32_t)keys[i - 1]].facts))
            write_holder(paths, keys[i] >> 32, facts);
        if (facts->host.bytes)
            EMIT(held_on_host, facts->address, facts->host.bytes, facts->host.version, facts->host.may_be_shared);
        else
            EMIT(held, .address = facts->address);
    }
}

static uint64_t place_in_path(const struct found_tensor *tensor, uint32_t path)
{
    return mix(mix(mix(0, path), tensor->facts.address), tensor->facts.offset) ?: 1;
}

/* Tensors that start at one element are the same, whether they are one object or its views. */
static void write_repeats(struct search *search, struct paths *paths, uint64_t deadline)
{
    struct map counts = {0};
    size_t named = search->tensors.count, all = named + search->repeats.count;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < all && !is_past(i, deadline); i++) {
            const struct found_tensor *tensor =
                i < named ? &search->tensors.items[i] : &search->repeats.items[i - named];
            uint32_t path = path_of(paths, search, tensor->node);
            if (!path || !paths->all.items[path].container || paths->all.items[path].role <= TENSOR_OPTIMIZER_STATE)
                continue;
            uint64_t place = place_in_path(tensor, path), count = map_take(&counts, place);
            if (!pass) {
                map_put(&counts, place, count + 1);
            } else if (count > 1) {
                write_holder(paths, path, &tensor->facts);
                EMIT(held_often, .address = tensor->facts.address, .count = count);
            }
        }
    }
    map_clear(&counts);
}

/* The collector is off, since it runs finalizers. */
struct walk_cost walk_and_write(enum walk_reason reason, bool in_libraries_too)
{
    walk_clock_start();
    /* What a recording was given is often no variable of the program's, but only an argument inside PyTorch. */
    enum roots roots = in_libraries_too               ? ROOTS_OF_LIBRARIES
                       : reason == WALK_FOR_RECORDING ? ROOTS_OF_RUNNING_FUNCTIONS
                                                      : ROOTS_OF_PROGRAM;
    bool has_graphs = recorder_enter();
    if (has_graphs) {
        has_graphs = totals.recordings;
        recorder_leave();
    }
    int was_collecting = py.PyGC_Disable();
    struct raised_exception exception = reason == WALK_FOR_EXIT      ? last_exception()
                                        : reason == WALK_FOR_FAILURE ? handled_exception()
                                                                     : (struct raised_exception){0};
    struct search search =
        torch_objects_prepare() ? search_for_tensors(roots, has_graphs, exception) : (struct search){0};
    struct paths paths = {0};
    LIST_OF(sort_key) keys = {0};
    for (size_t i = 0; i < search.tensors.count && !is_past(i, NAMING_ENDS_US); i++) {
        uint64_t path = path_of(&paths, &search, search.tensors.items[i].node);
        if (path)
            LIST_APPEND(&keys, path << 32 | i);
    }
    if (keys.count)
        qsort(keys.items, keys.count, sizeof *keys.items, by_path);
    if (search.nodes.count && recorder_enter()) {
        EMIT(walk_begin, .reason = reason, .reach = keys.count < search.tensors.count ? REACHED_PART : search.reach);
        write_tensors(&search, &paths, keys.items, keys.count, WRITING_ENDS_US);
        if (totals.launches)
            write_repeats(&search, &paths, WRITING_ENDS_US);
        numbers_write_changes(&search, &paths);
        EMIT(walk_end, .objects = search.nodes.count, .microseconds = walk_clock_now());
        recorder_leave();
    }
    compiler_write_news();
    free(keys.items);
    paths_release(&paths);
    search_release(&search);
    if (was_collecting)
        py.PyGC_Enable();
    return (struct walk_cost){walk_clock_now(), search.microseconds_in_libraries};
}

/* Its own __str__ is the user's code, so the message is its first argument that is a string. */
void write_exception(void)
{
    py_object *exception = last_exception().value;
    if (!exception)
        return;
    py_object *arguments = AT(py_object *, exception, EXCEPTION_ARGUMENTS);
    const char *message = NULL;
    for (ssize_t i = 0; arguments && !message && i < AT(ssize_t, arguments, PY_LENGTH); i++)
        message = py_text(py.PyTuple_GetItem(arguments, i));
    char kept[LONGEST_MESSAGE];
    redact_message(message ?: "", kept, sizeof kept);
    py_object *traceback = last_exception().traceback;
    EMIT_ALONE(exception, .type = intern_jobs_string(py_type_name(exception)), .message = intern_string(kept),
               .stack = python_traceback_intern(traceback));
}

static const char *thread_or_main(const char *wanted)
{
    const char *chosen = NULL;
    for (const char *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
         thread && (!chosen || chosen != wanted); thread = py.PyThreadState_Next(thread))
        chosen = thread; /* the main thread is the last */
    return chosen;
}

void write_whereabouts(const char *wanted)
{
    EMIT_ALONE(whereabouts, .stack = python_stack_intern(thread_or_main(wanted)));
}

void write_idle_sample(const char *wanted)
{
    EMIT_ALONE(idle_sample, .stack = python_stack_intern(thread_or_main(wanted)));
}
