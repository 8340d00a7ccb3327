/* The wrappers of cuBLAS, cuBLASLt and cuDNN. */
#pragma once

/* NULL if no wrapper has that name. It neither allocates nor locks. */
void *library_wrapper_named(const char *name);
