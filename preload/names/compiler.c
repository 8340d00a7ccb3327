#include "compiler.h"

#include "base/redact.h"
#include "python/python_attributes.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_REASON = 260, MOST_SKIPS = 64, MOST_COMPILATIONS = 4096, COMPILATIONS_KEPT_BY_DYNAMO = 64 };

static py_object *item_in(py_object *dict, const char *key)
{
    return dict && py_is(dict, IS_DICT) ? py.PyDict_GetItemString(dict, key) : NULL;
}

static py_object *attribute_of(py_object *object, const char *name)
{
    return object && py_is(object, IS_HEAP_TYPE) ? py_attribute(object, name) : NULL;
}

static uint64_t number_of(py_object *object, const char *name)
{
    py_object *number = attribute_of(object, name);
    return number && py_type(number) == py.PyLong_Type ? py.PyLong_AsUnsignedLongLongMask(number) : 0;
}

/* Needs the lock. A guard on a string holds that string. */
static uint32_t intern_reason(const char *message)
{
    char kept[LONGEST_REASON];
    if (!message)
        return 0;
    redact_message(message, kept, sizeof kept);
    char *end = strstr(kept, ". Found from") ?: strstr(kept, "  "), *string = strstr(kept, "== '");
    if (end)
        *end = '\0';
    if (string && strlen(string) > strlen("== ***"))
        strcpy(string, "== ***");
    return intern_string(kept);
}

/* The message may end with a traceback, whose last frame is the innermost. */
static void write_skip(const char *message, uint32_t stack)
{
    static unsigned written;
    const char *frame = NULL;
    for (const char *at = message; (at = strstr(at, "File \"")); at++)
        frame = at + strlen("File \"");
    const char *end = frame ? strstr(frame, "\", line ") : NULL;
    char *file = end ? strndup(frame, end - frame) : NULL;
    if (written++ < MOST_SKIPS)
        EMIT_ALONE(graph_skip, .reason = intern_reason(message), .file = file ? intern_jobs_string(file) : 0,
                   .line = file ? strtoul(end + strlen("\", line "), NULL, 10) : 0, .stack = stack);
    free(file);
}

static py_object *on_log_record(py_object *self, py_object *record)
{
    (void)self;
    int kept_error = errno;
    const char *message = recorder_is_on() ? py_text(attribute_of(record, "msg")) : NULL;
    if (message && (!strncmp(message, "skipping cudagraph", strlen("skipping cudagraph")) ||
                    strstr(message, "for each distinct input size")))
        write_skip(message, stack_in_brief());
    errno = kept_error;
    py.Py_IncRef(record);
    return record;
}

static bool holds(py_object *list, py_object *item)
{
    for (ssize_t i = 0; i < AT(ssize_t, list, PY_LENGTH); i++)
        if (py.PyList_GetItem(list, i) == item)
            return true;
    return false;
}

/* torch._logging.set_logs replaces the handler. */
void compiler_listen(void)
{
    static const struct py_method definition = {"graphwatch_on_log_record", on_log_record, TAKES_ONE_ARGUMENT, NULL};
    static py_object *filter;
    py_object *class = py_global("logging", "Logger");
    py_object *manager = class && py_is(class, IS_TYPE) ? item_in(AT(py_object *, class, TYPE_DICT), "manager") : NULL;
    py_object *handlers = attribute_of(item_in(attribute_of(manager, "loggerDict"), "torch._inductor"), "handlers");
    if (!handlers || !py_is(handlers, IS_LIST) || !AT(ssize_t, handlers, PY_LENGTH))
        return;
    py_object *filters = attribute_of(py.PyList_GetItem(handlers, 0), "filters");
    if (filters && py_is(filters, IS_LIST) && !holds(filters, filter) &&
        (!(filter = filter ?: py.PyCFunction_NewEx(&definition, NULL, NULL)) || py.PyList_Append(filters, filter)))
        py.PyErr_Clear();
}

struct news {
    py_object *latest_written, *items[COMPILATIONS_KEPT_BY_DYNAMO];
    size_t count;
};

static int collect(py_object *item, void *state)
{
    struct news *news = state;
    if (item == news->latest_written)
        news->count = 0;
    else if (!py_is(item, IS_TYPE) && news->count < COUNT_OF(news->items))
        news->items[news->count++] = item;
    return 0;
}

static void write_compilations(void)
{
    static py_object *latest;
    static uint64_t written;
    py_object *all = py_global("torch._dynamo.utils", "_compilation_metrics");
    struct news news = {.latest_written = latest};
    if (!all || strcmp(py_type_name(all), "deque") != 0)
        return;
    py_visit_references(all, collect, &news);
    for (size_t i = 0; i < news.count && written++ < MOST_COMPILATIONS; i++) {
        py_object *one = latest = news.items[i];
        const char *function = py_text(attribute_of(one, "co_name")), *file = py_text(attribute_of(one, "co_filename"));
        const char *guard = py_text(attribute_of(one, "recompile_reason")),
                   *failure = py_text(attribute_of(one, "fail_reason"));
        const char *id = py_text(attribute_of(one, "compile_id")); /* "FRAME/COUNT" */
        if (id && (function || guard))
            EMIT_ALONE(compilation, intern_jobs_string(function ?: ""), intern_jobs_string(file ?: ""),
                       number_of(one, "co_firstlineno"), number_of(one, "start_time_us"), number_of(one, "duration_us"),
                       intern_reason(guard), intern_reason(failure), strtoul(id, NULL, 10));
    }
}

/* This one is a warning, and Python keeps the text of those that a module has given. */
static void write_pending_backward(void)
{
    static bool is_written;
    py_object *given = is_written ? NULL : py_global("torch._inductor.cudagraph_trees", "__warningregistry__"), *key,
              *value;
    for (ssize_t at = 0; given && py_is(given, IS_DICT) && !is_written && py.PyDict_Next(given, &at, &key, &value);) {
        const char *text =
            py_is(key, IS_TUPLE) && AT(ssize_t, key, PY_LENGTH) ? py_text(py.PyTuple_GetItem(key, 0)) : NULL;
        if ((is_written = text && strstr(text, "pending, uninvoked backwards")))
            write_skip(text, 0);
    }
}

void compiler_write_news(void)
{
    write_compilations();
    write_pending_backward();
}
