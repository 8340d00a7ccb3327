/* A newer driver hands out forms of hooked functions whose parameters the shim does not know. Runtimes look all of them
 * up and call few, so each gets a stub that notes a call and jumps on. */
#pragma once

#define UNKNOWN_FORMS 64
#define UNKNOWN_FORM_STUB_SIZE 64

#ifndef __ASSEMBLER__
#include <stdbool.h>

extern const char unknown_form_stubs[UNKNOWN_FORMS][UNKNOWN_FORM_STUB_SIZE];
extern void *unknown_form_targets[UNKNOWN_FORMS];
extern bool unknown_form_was_called[UNKNOWN_FORMS];
#endif
