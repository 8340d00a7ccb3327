/* Sizes and times as people type them. */
#pragma once

#include "base.h"

/* 2GiB, "2 GB", 1.5g, 512M, 1,000,000. GB is 10^9 bytes; GiB and a lone G are 2^30. */
bool parse_size(const char *text, uint64_t *bytes);
bool is_size_unit(const char *text);
/* 90s, 250ms, 1.5 min, 2h, 1:30. A bare number is no time. */
bool parse_duration(const char *text, uint64_t *microseconds);
