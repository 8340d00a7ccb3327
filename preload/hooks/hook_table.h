/* The calls that hooks.def lists, and the functions that their wrappers forward to. */
#pragma once

#include "lookup/real_functions.h"

enum hook_id {
#define WRAP(per_thread, kind, name, ...) HOOK_##name,
#include "hooks.def"
    HOOK_COUNT
};

struct hook {
    const char *name;
    enum library library;
};

extern const struct hook hooks[HOOK_COUNT];
/* Each is NULL until hook_target has found it. */
extern void *hook_targets[HOOK_COUNT];

/* The function that the wrapper forwards to, or NULL if no library has it yet. */
void *hook_target(enum hook_id id, const void *caller);
