#include "python_attributes.h"

#include "base/shim.h"

#include <string.h>

enum { TYPE_BASIC_SIZE = 32, TYPE_DICT_OFFSET = 288, HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICT = 1 << 4 };
/* These two lie before the object. */
enum { VALUES_OF_3_11 = -32, MANAGED_DICT = -24 };
enum { INLINE_VALUES_ARE_VALID = 3, FIRST_INLINE_VALUE = 8 };
/* The names that a class's objects share: a table of indices, and then an entry for each name. */
enum { KEYS_INDEX_BYTES_LOG = 9, KEYS_COUNT = 24, KEYS_INDICES = 32, KEYS_ENTRY_BYTES = 16 };

static const char *shared_keys_of(py_object *type)
{
    return AT(char *, type, python_minor_version() == 11 ? 872 : python_minor_version() < 15 ? 880 : 888);
}

/* NULL once it has a __dict__. */
static const char *values_within(py_object *object)
{
    if (python_minor_version() < 11 || !py_is(object, HAS_MANAGED_DICT) || !py_is(object, IS_HEAP_TYPE))
        return NULL;
    if (python_minor_version() == 11)
        return AT(char *, object, VALUES_OF_3_11);
    const char *dict = AT(char *, object, MANAGED_DICT);
    if (python_minor_version() == 12)
        return (uintptr_t)dict & 1 ? dict + 1 : NULL;
    if (dict || !py_is(object, HAS_INLINE_VALUES))
        return NULL;
    const char *values = object + AT(ssize_t, py_type(object), TYPE_BASIC_SIZE);
    return values[INLINE_VALUES_ARE_VALID] ? values + FIRST_INLINE_VALUE : NULL;
}

struct py_attributes py_attributes_of(py_object *object)
{
    const char *values = values_within(object), *keys = values ? shared_keys_of(py_type(object)) : NULL;
    if (keys)
        return (struct py_attributes){.names = keys + KEYS_INDICES + ((size_t)1 << keys[KEYS_INDEX_BYTES_LOG]),
                                      .values = (py_object *const *)values,
                                      .count = AT(ssize_t, keys, KEYS_COUNT)};
    if (!py_is(object, HAS_MANAGED_DICT) && !AT(ssize_t, py_type(object), TYPE_DICT_OFFSET))
        return (struct py_attributes){0};
    py_object *dict = py.PyObject_GenericGetDict(object, NULL);
    if (!dict)
        py.PyErr_Clear();
    py.Py_DecRef(dict); /* the object keeps it */
    return (struct py_attributes){.dict = dict};
}

bool py_next_attribute(const struct py_attributes *attributes, ssize_t *at, py_object **name, py_object **value)
{
    if (attributes->dict)
        return py.PyDict_Next(attributes->dict, at, name, value);
    while (*at < attributes->count && !attributes->values[*at])
        ++*at;
    if (*at >= attributes->count)
        return false;
    *name = AT(py_object *, attributes->names, *at * KEYS_ENTRY_BYTES);
    *value = attributes->values[(*at)++];
    return true;
}

py_object *py_attribute(py_object *object, const char *name)
{
    struct py_attributes attributes = py_attributes_of(object);
    if (attributes.dict)
        return py.PyDict_GetItemString(attributes.dict, name);
    py_object *key, *value;
    for (ssize_t at = 0; py_next_attribute(&attributes, &at, &key, &value);)
        if (!strcmp(py_text(key) ?: "", name))
            return value;
    return NULL;
}
