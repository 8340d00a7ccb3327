/* What a frame's file or function says about it. frameworks.def has the knowledge. */
#pragma once

#include "support/base.h"

enum frame_trait {
    /* Whose code it is */
    FRAME_PYTHON_FRAMEWORK,
    FRAME_PYTHON_STANDARD_LIBRARY,
    FRAME_PYTHON_PACKAGE,
    FRAME_PYTHON_PROMPT, /* the user's, though it is in no file */
    FRAME_NATIVE_FRAMEWORK,
    FRAME_NATIVE_PACKAGE,
    FRAME_TOOLKIT_HEADER, /* these three are compiled into the user's own module */
    FRAME_LAUNCH_STUB,
    FRAME_STATIC_RUNTIME,
    FRAME_COMPILED_CODE, /* what it calls was generated */

    /* Its part in a step */
    FRAME_MODULE_CLASS, /* the next two count only in this */
    FRAME_MODULE_CALL,
    FRAME_CLEARS_GRADIENTS,
    FRAME_DISPATCHES_CALL, /* it leads from the user's line into a model */
    FRAME_RUNS_MODEL,
    FRAME_OPTIMIZER,
    FRAME_OPTIMIZER_STEP,
    FRAME_STARTS_BACKWARD, /* a stack that begins here is a backward pass */
    FRAME_AUTOTUNER,
    FRAME_COMPILER,
    FRAME_LOADS_DATA,
    FRAME_BUILDS_MODEL, /* a loop over its layers makes no steps */

    /* The phase that its name announces */
    FRAME_EVALUATES,
    FRAME_SAVES,
    FRAME_WARMS_UP,
    FRAME_RUNS_TRIAL,
    FRAME_MEASURES,

    /* Its part in memory */
    FRAME_PASSES_CALLS_ON, /* an allocation is its caller's */
    FRAME_CACHING_ALLOCATOR,
    FRAME_CUDAGRAPH_TREES,
    FRAME_FILLS_TREE_POOL, /* within cudagraph trees */
    FRAME_UNSHARDED_PARAMETER,
};

/* What a library does in one of its routines. */
enum routine_role {
    ROLE_BEGINS_PROCESS, /* the frames above are a launcher's, or a parent's from before a fork */
    ROLE_RUNS_TEST,
    ROLE_PRECEDES_OPTIMIZER,
    ROLE_LOADS_CHECKPOINT,
    ROLE_MAKES_STATE, /* on its first use */
    ROLE_READS_OVERFLOW,
    ROLE_CLEARS_CASTS,
    ROLE_TIMES_FIRST_STEPS,
    ROLE_BROADCASTS_BUFFERS,
    ROLE_WORKS, /* a part of a loop that the user wrote */
    /* In the rest, the library decides what happens, and the user's line that called it says nothing. */
    ROLE_RUNS_LOOP,
    ROLE_GATHERS_RESULTS,
    ROLE_EAGER_BY_DESIGN,
    ROLE_STARTS_UP, /* whatever it runs is no step */
    ROLE_MAKES_ENGINE_STEP,
    ROLE_MAKES_TOKENS, /* a step in each turn of its loop */
    ROLE_SHUTS_DOWN,
};

enum routine {
#define ROUTINE(key, ...) ROUTINE_##key,
#include "frameworks.def"
    ROUTINE_COUNT
};

/* A bit for each. */
typedef uint64_t routine_set;
_Static_assert(ROUTINE_COUNT < 64, "a routine_set holds them all");

static inline routine_set routines_that(enum routine_role wanted)
{
#define ROUTINE(key, role, ...) (routine_set)(wanted == ROLE_##role) << ROUTINE_##key |
    return
#include "frameworks.def"
        0;
}

/* ROUTINE_COUNT if it is none. */
enum routine routine_of(const char *path, const char *function);
/* The installed package that holds the file, or "". */
const char *package_of(const char *path);
bool is_known_library(const char *package);

bool file_has_trait(const char *path, enum frame_trait trait);
bool function_has_trait(const char *name, enum frame_trait trait);
