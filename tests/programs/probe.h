#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* A macro, because dlsym's answer depends on the object that calls it. */
#define PROBE(situation, handle, name) \
    do { \
        void *function = dlsym(handle, name); \
        const char *error = dlerror(); \
        printf("%s, %s, %s: %s, %s\n", situation, #handle, name, function ? "found" : "null", \
               !error                                     ? "no error" \
               : strstr(error, "undefined symbol: " name) ? "undefined" \
                                                          : error); \
    } while (0)
