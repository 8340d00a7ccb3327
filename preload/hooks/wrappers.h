#pragma once

#include "hook_table.h"

extern void *const wrappers[HOOK_COUNT];
