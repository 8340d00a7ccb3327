/* What each stack holds as an epoch opens. The digest keeps that, so a leak shows where the size cap drops the rest.
 * Both need the recorder's lock. */
#pragma once

#include <stdint.h>

/* For each live tensor and buffer, as it is restated. */
void holdings_count(uint32_t stack, uint32_t device, uint64_t bytes);
void holdings_write(void);
