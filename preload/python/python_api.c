#include "python_api.h"

#include "lookup/real_functions.h"

#include <dlfcn.h>
#include <string.h>

struct python_api py;

bool python_api_prepare(void)
{
    bool has_all = python_stack_supported();
#define FIND_OBJECT(name) has_all = has_all && (py.name = find_in(RTLD_DEFAULT, #name));
#define FIND_FUNCTION(result, name, ...) FIND_OBJECT(name)
    PYTHON_FUNCTIONS(FIND_FUNCTION)
    PYTHON_OBJECTS(FIND_OBJECT)
    return has_all;
}

const char *py_type_name(py_object *object)
{
    const char *name = AT(char *, py_type(object), TYPE_NAME), *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

const char *py_text(py_object *object)
{
    if (!object || !py_is(object, IS_STRING))
        return NULL;
    const char *text = py.PyUnicode_AsUTF8AndSize(object, NULL);
    if (!text)
        py.PyErr_Clear();
    return text;
}

py_object *py_global(const char *module_name, const char *name)
{
    py_object *module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), module_name);
    return module && py.PyType_IsSubtype(py_type(module), py.PyModule_Type)
               ? py.PyDict_GetItemString(py.PyModule_GetDict(module), name)
               : NULL;
}

py_object *py_module_of_type(py_object *type)
{
    py_object *attributes = AT(py_object *, type, TYPE_DICT);
    return attributes ? py.PyDict_GetItemString(attributes, "__module__") : NULL;
}

void py_visit_references(py_object *object, int (*visit)(py_object *, void *), void *state)
{
    typedef int traverse(py_object *, int (*)(py_object *, void *), void *);
    traverse *function = AT(traverse *, py_type(object), TYPE_TRAVERSE);
    if (function)
        function(object, visit, state);
}
