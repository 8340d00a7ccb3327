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

    /* Its part in memory */
    FRAME_PASSES_CALLS_ON, /* an allocation is its caller's */
    FRAME_CACHING_ALLOCATOR,
    FRAME_CUDAGRAPH_TREES,
    FRAME_FILLS_TREE_POOL, /* within cudagraph trees */
    FRAME_UNSHARDED_PARAMETER,
};

bool file_has_trait(const char *path, enum frame_trait trait);
bool function_has_trait(const char *name, enum frame_trait trait);
