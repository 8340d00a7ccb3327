/* Notices when the program wants CUPTI for itself. */
#pragma once

/* The shim's export of a call with which a profiler takes CUPTI; NULL for any other name. Neither locks nor allocates.
 */
void *cupti_claim_named(const char *wanted);
