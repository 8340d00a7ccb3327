#pragma once

#include <stdint.h>

/* Writes the live tensors at the start of an epoch. Needs the recorder's lock. */
void tensors_restate(void);
void tensors_each_live_site(void (*visit)(uint32_t site));
