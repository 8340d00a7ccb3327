/* The part of CPython's interface that the search for names uses. None of it runs Python code. All but the first two
 * need the GIL, and the references that they give are borrowed unless that is said. */
#pragma once

#include "python_stack.h"

#include <sys/types.h>

typedef const char py_object;

#define PYTHON_FUNCTIONS(FUNCTION) \
    FUNCTION(int, Py_IsInitialized, void) \
    FUNCTION(int, Py_AddPendingCall, int (*)(void *), void *) \
    FUNCTION(int, PyGILState_Ensure, void) \
    FUNCTION(void, PyGILState_Release, int) \
    FUNCTION(void *, PyEval_SaveThread, void) \
    FUNCTION(void, PyEval_RestoreThread, void *) \
    FUNCTION(void *, PyInterpreterState_Main, void) \
    FUNCTION(const char *, PyInterpreterState_ThreadHead, void *) \
    FUNCTION(const char *, PyThreadState_Next, const char *) \
    FUNCTION(int, PyGC_Disable, void) \
    FUNCTION(int, PyGC_Enable, void) \
    FUNCTION(int, PyObject_GC_IsTracked, py_object *) \
    FUNCTION(int, PyType_IsSubtype, py_object *, py_object *) \
    FUNCTION(int, PyDict_Next, py_object *, ssize_t *, py_object **, py_object **) \
    FUNCTION(ssize_t, PyDict_Size, py_object *) \
    FUNCTION(py_object *, PyList_GetItem, py_object *, ssize_t) \
    FUNCTION(int, PyList_Append, py_object *, py_object *) \
    FUNCTION(py_object *, PyTuple_GetItem, py_object *, ssize_t) \
    FUNCTION(const char *, PyUnicode_AsUTF8AndSize, py_object *, ssize_t *) \
    FUNCTION(py_object *, PyModule_GetDict, py_object *) \
    FUNCTION(py_object *, PyImport_GetModuleDict, void) \
    FUNCTION(py_object *, PyDict_GetItemString, py_object *, const char *) \
    FUNCTION(py_object *, PySys_GetObject, const char *) \
    FUNCTION(py_object *, PyFunction_GetClosure, py_object *) \
    FUNCTION(py_object *, PyFunction_GetDefaults, py_object *) \
    FUNCTION(py_object *, PyFunction_GetCode, py_object *) \
    FUNCTION(unsigned long long, PyLong_AsUnsignedLongLongMask, py_object *) \
    FUNCTION(void, PyErr_Clear, void) \
    FUNCTION(void, Py_IncRef, py_object *) \
    FUNCTION(void, Py_DecRef, py_object *) \
    /* These give new references. */ \
    FUNCTION(py_object *, PyObject_GenericGetDict, py_object *, void *) \
    FUNCTION(py_object *, PyException_GetContext, py_object *) \
    FUNCTION(void, PyErr_GetExcInfo, py_object **, py_object **, py_object **) \
    FUNCTION(py_object *, PyCFunction_NewEx, const void *, py_object *, py_object *) \
    FUNCTION(py_object *, PyObject_CallFunctionObjArgs, py_object *, ...)

#define PYTHON_OBJECTS(OBJECT) \
    OBJECT(PyModule_Type) \
    OBJECT(PyFunction_Type) \
    OBJECT(PyFloat_Type) \
    OBJECT(PyLong_Type) \
    OBJECT(PyCFunction_Type) OBJECT(PyCell_Type) OBJECT(PyDict_Type) OBJECT(PyTraceBack_Type) OBJECT(_Py_NoneStruct)

extern struct python_api {
#define POINTER_TO_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#define POINTER_TO_OBJECT(name) py_object *name;
    PYTHON_FUNCTIONS(POINTER_TO_FUNCTION)
    PYTHON_OBJECTS(POINTER_TO_OBJECT)
} py;

/* False if anything is missing. It needs no GIL. */
bool python_api_prepare(void);

/* These lie alike in every version that the shim knows. */
enum { PY_TYPE = 8, PY_LENGTH = 16, PY_CELL_CONTENTS = 16, PY_FLOAT_VALUE = 16, PY_METHOD_SELF = 24 };
enum { TYPE_NAME = 24, TYPE_FLAGS = 168, TYPE_TRAVERSE = 184, TYPE_MEMBERS = 240 };
enum { TYPE_PROPERTIES = 248, TYPE_BASE = 256, TYPE_DICT = 264 };
enum type_flag {
    IS_HEAP_TYPE = 1 << 9,
    IS_COLLECTED = 1 << 14,
    IS_LIST = 1 << 25,
    IS_TUPLE = 1 << 26,
    IS_STRING = 1 << 28,
    IS_DICT = 1 << 29,
    IS_EXCEPTION = 1 << 30,
};
#define IS_TYPE (1ul << 31)

static inline py_object *py_type(py_object *object)
{
    return AT(py_object *, object, PY_TYPE);
}

static inline bool py_is(py_object *object, unsigned long flags)
{
    return AT(unsigned long, py_type(object), TYPE_FLAGS) & flags;
}

/* PyMethodDef */
struct py_method {
    const char *name;
    py_object *(*function)(py_object *self, py_object *arguments);
    enum { TAKES_A_TUPLE = 1, TAKES_NO_ARGUMENTS = 4, TAKES_ONE_ARGUMENT = 8 } flags;
    const char *documentation;
};

/* A new reference. */
static inline py_object *py_none(void)
{
    py.Py_IncRef(py._Py_NoneStruct);
    return py._Py_NoneStruct;
}

/* Without its module. */
const char *py_type_name(py_object *object);
/* NULL if the object is NULL, no string, or cannot be written as UTF-8. */
const char *py_text(py_object *object);
/* A global of a module that has been imported, or NULL. */
py_object *py_global(const char *module, const char *name);
/* The name of the module that defined a class, or NULL. */
py_object *py_module_of_type(py_object *type);
/* As the collector would, until `visit` gives other than 0. */
void py_visit_references(py_object *object, int (*visit)(py_object *, void *), void *state);
