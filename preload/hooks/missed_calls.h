/* Notices calls that reach the driver past the shim, so that a trace never looks complete when it is not. */
#pragma once

#include "hook_table.h"

void missed_calls_note_init(void);
/* dlsym was asked, through the shim, for a function that the shim hooks. */
void missed_calls_note_lookup(void);
/* `function` was handed out where the hook's wrapper should have been. */
void missed_calls_note_unwrapped(enum hook_id id, const void *function);
/* What to hand out for `function`, which is no form of the hook that the shim knows. */
void *missed_calls_stub_for(enum hook_id relative, void *function);
/* Needs the recorder's lock. */
void missed_calls_write_unknown_forms(void);
/* Ask it at exit, if no trace was opened: whether the driver was used all the same. */
bool missed_all_calls(void);
/* Writes what is hidden, and by whom, into a trace that has just been opened. */
void report_missed_calls(void);
