/* A thread that looks ten times a second whether the process is giving the GPU work, and if not, asks where it is. */
#pragma once

#include <stdint.h>

/* `work` gives a count that any work raises. `ask` is called without the GIL. */
void sampler_start(uint64_t (*work)(void), void (*ask)(void));
