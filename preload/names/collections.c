#include "collections.h"

#include "python/python_attributes.h"
#include "python/python_locals.h"

#include <string.h>

/* PyGetSetDef */
struct property {
    const char *name;
    py_object *(*get)(py_object *self, void *closure);
    void *set, *documentation, *closure;
};

static py_object *base_named(py_object *object, const char *name)
{
    py_object *type = py_type(object);
    while (type && strcmp(AT(char *, type, TYPE_NAME), name) != 0)
        type = AT(py_object *, type, TYPE_BASE);
    return type;
}

bool is_collection(py_object *object)
{
    return base_named(object, "collections.deque") || base_named(object, "set") || base_named(object, "frozenset");
}

bool is_cached_function(py_object *object)
{
    return base_named(object, "functools._lru_cache_wrapper");
}

static int take_length_of_links(py_object *inner, void *length)
{
    py_object *key, *link;
    ssize_t at = 0;
    if (py_type(inner) != py.PyDict_Type || !py.PyDict_Next(inner, &at, &key, &link) ||
        !base_named(link, "functools._lru_list_elem"))
        return 0;
    *(uint64_t *)length = py.PyDict_Size(inner);
    return 1;
}

uint64_t length_of_limited_cache(py_object *function)
{
    uint64_t length = 0;
    py_visit_references(function, take_length_of_links, &length);
    return length;
}

static uint64_t number_in(py_object *object)
{
    int64_t number =
        object && py_type(object) == py.PyLong_Type ? (int64_t)py.PyLong_AsUnsignedLongLongMask(object) : 0;
    return number > 0 ? number : 0;
}

/* Through the getter of deque itself, which is C's whatever a subclass does. */
static uint64_t limit_of_deque(py_object *deque, py_object *type)
{
    const struct property *property = AT(struct property *, type, TYPE_PROPERTIES);
    while (property && property->name && strcmp(property->name, "maxlen") != 0)
        property++;
    if (!property || !property->name)
        return 0;
    py_object *value = property->get(deque, property->closure);
    uint64_t limit = number_in(value);
    if (!value)
        py.PyErr_Clear();
    py.Py_DecRef(value);
    return limit;
}

/* To call cache_parameters would run Python code, but its closure has the answer. */
static uint64_t limit_of_cache(py_object *function)
{
    py_object *tell = py_attribute(function, "cache_parameters");
    py_object *closure = tell && py_type(tell) == py.PyFunction_Type ? py.PyFunction_GetClosure(tell) : NULL;
    for (size_t i = 0, cells = closure ? AT(size_t, closure, PY_LENGTH) : 0; i < cells; i++)
        if (!strcmp(py_text(python_closure_name(py.PyFunction_GetCode(tell), i, cells)) ?: "", "maxsize"))
            return number_in(AT(py_object *, py.PyTuple_GetItem(closure, (ssize_t)i), PY_CELL_CONTENTS));
    return 0;
}

uint64_t limit_of(py_object *object)
{
    py_object *deque = base_named(object, "collections.deque");
    return deque ? limit_of_deque(object, deque) : is_cached_function(object) ? limit_of_cache(object) : 0;
}
