/* Figures as people read them. The strings last until the program ends. */
#pragma once

#include "base.h"

/* 22,658 */
const char *as_number(uint64_t number);
/* 1 step, 3 steps */
const char *counted(uint64_t count, const char *noun);
/* 512 B, 1.5 MiB */
const char *as_bytes(uint64_t bytes);
/* One size, or "128 KiB to 2.0 MiB" */
const char *as_byte_range(uint64_t smallest, uint64_t largest);
/* 350 us, 12 ms, 4.2 s, 3 min 20 s */
const char *as_duration(uint64_t microseconds);
/* 71%, <1% */
const char *as_percent(uint64_t part, uint64_t whole);
/* Takes a set, and gives "step 7", or "steps 2-5, 51-53, ... 351-353" with at most so many ranges. */
const char *as_ranges(const char *noun, const number_list *set, size_t most);
