/* What the standard library's collections say of their size. These need the GIL. */
#pragma once

#include "python/python_api.h"

/* A deque or a set, whose references are its items. */
bool is_collection(py_object *object);
/* What functools.cache and lru_cache make of a function. */
bool is_cached_function(py_object *object);
/* How many results it has, if it has a limit. */
uint64_t length_of_limited_cache(py_object *function);
/* A deque's maxlen, or a cached function's maxsize; 0 if there is none. */
uint64_t limit_of(py_object *object);
