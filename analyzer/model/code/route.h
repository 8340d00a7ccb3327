/* How a program came to do something, as a finding tells it. A text that it lacks is "". */
#pragma once

#include "frameworks.h"
#include "place.h"

/* A line of an installed package. */
struct library_line {
    struct place place; /* its file is "" if there is none */
    const char *package;
    const char *function; /* with its class */
    const char *source;
};

struct route {
    const char *callers;         /* the user's lines above the innermost one */
    struct library_line package; /* deeper than the user's line, in a package that may be theirs too */
    struct library_line library; /* deeper still, or else the place itself if no line is the user's */
    const char *routine;         /* what that library was doing */
    bool is_driven;       /* the library's loop decided on it, so no line of the user's can be changed to stop it */
    routine_set routines; /* which means something only to this release, and so is stored by name */
    string_list stack;    /* with --stacks: every frame, innermost first */
};

#define NO_LIBRARY_LINE \
    { \
        {"", 0, ""}, "", "", "" \
    }
#define NO_ROUTE \
    { \
        .callers = "", .package = NO_LIBRARY_LINE, .library = NO_LIBRARY_LINE, .routine = "" \
    }
