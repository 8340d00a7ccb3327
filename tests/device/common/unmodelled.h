#pragma once
#include <stdio.h>
#include <stdlib.h>

/* A test must not pass on the strength of a call that silently did nothing. */
static inline _Noreturn void unmodelled(const char *what)
{
    fprintf(stderr, "stand-in device: %s is not modelled\n", what);
    abort();
}

/* This library's export of that exact name, modelled or not; NULL if there is none. */
void *find_export(const char *name);
