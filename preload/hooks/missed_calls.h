/* Notices calls that reach the driver past the shim, so that a trace never looks complete when it is not. */
#pragma once

#include "wrappers.h"

void hidden_note_init(void);
/* dlsym was asked, through the shim, for a function that the shim hooks. */
void hidden_note_lookup(void);
/* `function` was handed out where the hook's wrapper should have been. */
void hidden_note_unwrapped(enum hook_id id, const void *function);
/* Writes what is hidden, and by whom, into a trace that has just been opened. */
void report_hidden_calls(void);
