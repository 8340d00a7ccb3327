/* A bar on standard error for long reads, if that is a terminal. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The bar is off until this turns it on. */
void progress_allow(bool allowed);
/* Pairs may nest and overlap. The outermost says how many bytes will be read. */
void progress_begin(uint64_t bytes);
void progress_advance(uint64_t bytes);
void progress_end(void);
/* Takes the bar off the screen, so that a message can be printed. The next advance may bring it back. */
void progress_erase(void);
