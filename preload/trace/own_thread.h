/* The shim's own threads. */
#pragma once

#include <stdbool.h>

/* It is detached, and takes none of the program's signals. Call it without the recorder's lock. */
bool own_thread_start(void *(*run)(void *));
