/* Sizes and times as people type them. */
#pragma once

#include "base.h"
#include "sizes.h"

bool is_size_unit(const char *text);
/* 90s, 250ms, 1.5 min, 2h, 1:30. A bare number is no time. */
bool parse_duration(const char *text, uint64_t *microseconds);
