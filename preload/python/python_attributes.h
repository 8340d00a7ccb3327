/* An object's attributes, read where they lie. From 3.11 on, an object has no __dict__ until it is asked for one, and
 * from then on the interpreter reaches its attributes more slowly. These need the GIL. */
#pragma once

#include "python_api.h"

struct py_attributes {
    py_object *dict; /* NULL if they lie in the object itself, or there are none */
    const char *names;
    py_object *const *values;
    ssize_t count;
};

struct py_attributes py_attributes_of(py_object *object);
/* As PyDict_Next. */
bool py_next_attribute(const struct py_attributes *attributes, ssize_t *at, py_object **name, py_object **value);
/* NULL if it has none of that name. */
py_object *py_attribute(py_object *object, const char *name);
