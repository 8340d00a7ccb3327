/* C++ names, made readable. Names that are not mangled pass through. */
#pragma once

#include "support/base.h"

/* With namespaces, template arguments and parameters. */
const char *full_name(const char *name);
/* Drops namespaces, parameters and template arguments, but keeps the functor that tells ATen's kernels apart:
 * vectorized_elementwise_kernel<sin_kernel_cuda> */
const char *shorten_name(const char *name);
/* The caller releases the list. */
string_list parameter_types(const char *name);
