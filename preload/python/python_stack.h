/* Reads the calling thread's own Python frames, without the GIL: they cannot change while the thread is in here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

void python_stack_prepare(void);
/* NULL if the process has no Python. */
const char *python_version(void);
bool python_stack_supported(void);
/* An address inside the interpreter's code. */
const void *python_interpreter_address(void);

/* 0 if the thread has no Python frames. */
uint64_t python_stack_hash(void);
/* From the innermost out. */
void python_visit_frames(void (*visit)(const char *frame, const char *code, void *state), void *state);
/* Needs the recorder's lock. */
uint32_t python_stack_intern(void);
