#include "collector.h"

#include "base/hot_path.h"
#include "python/python_api.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <pthread.h>
#include <string.h>

/* The thread that is collecting, until it frees a tensor. Most collections free none, and leave no record. */
static pthread_t collecting HOT_DATA;
static bool is_recorded;

static py_object *on_collection(py_object *self, py_object *arguments)
{
    (void)self;
    int kept_error = errno;
    bool starts =
        AT(ssize_t, arguments, PY_LENGTH) && !strcmp(py_text(py.PyTuple_GetItem(arguments, 0)) ?: "", "start");
    __atomic_store_n(&collecting, starts ? pthread_self() : 0, __ATOMIC_RELAXED);
    if (is_recorded)
        EMIT_ALONE(collection, .is_under_way = false);
    is_recorded = false;
    errno = kept_error;
    return py_none();
}

void collector_listen(void)
{
    static const struct py_method definition = {"graphwatch_on_collection", on_collection, TAKES_A_TUPLE, NULL};
    static bool listens;
    py_object *callbacks = listens ? NULL : py_global("gc", "callbacks");
    if (!callbacks || !py_is(callbacks, IS_LIST))
        return;
    py_object *function = py.PyCFunction_NewEx(&definition, NULL, NULL);
    if (!(listens = function && !py.PyList_Append(callbacks, function)))
        py.PyErr_Clear();
    py.Py_DecRef(function);
}

static RARE void record_if_collecting(void)
{
    if (pthread_self() != __atomic_load_n(&collecting, __ATOMIC_RELAXED))
        return;
    __atomic_store_n(&collecting, 0, __ATOMIC_RELAXED);
    is_recorded = true;
    EMIT_ALONE(collection, .is_under_way = true);
}

void collector_note_work(void)
{
    if (UNLIKELY(__atomic_load_n(&collecting, __ATOMIC_RELAXED)))
        record_if_collecting();
}
