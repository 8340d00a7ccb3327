/* Finds CUPTI, and notices when the program wants it for itself. */
#pragma once

#include "lookup/cupti_abi.h"

#include <stdbool.h>

/* Returns NULL, or else why CUPTI cannot be had. */
const char *cupti_open(struct cupti_functions *functions);
/* The shim's export of a call with which a profiler takes CUPTI; NULL for any other name. Neither locks nor allocates.
 */
void *cupti_claim_named(const char *wanted);
