/* Reads Python's frames. A thread's own need no GIL, since they cannot change while it is in here. Another's do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

void python_stack_prepare(void);
/* NULL if the process has no Python. */
const char *python_version(void);
bool python_stack_supported(void);
/* Only if it is supported. */
int python_minor_version(void);
/* An address inside the interpreter's code. */
const void *python_interpreter_address(void);

/* 0 if the thread has no Python frames. */
uint64_t python_stack_hash(void);
/* Its PyThreadState, or NULL. */
const char *python_this_thread(void);

struct python_frame {
    const char *frame, *code, *file, *function, *globals; /* the interpreter's objects */
    int offset;
};

/* A hash that a later code object at the same address does not share. */
uint64_t python_code_identity(const char *code);

typedef void python_frame_visitor(struct python_frame frame, void *state);
/* From the innermost out. */
void python_visit_frames(const char *thread, python_frame_visitor *visit, void *state);
void python_visit_traceback(const char *traceback, python_frame_visitor *visit, void *state);

/* These need the recorder's lock. The last compares addresses only. */
uint32_t python_stack_intern(const char *thread);
uint32_t python_traceback_intern(const char *traceback);
bool python_namespace_was_on_stack(const char *globals);
