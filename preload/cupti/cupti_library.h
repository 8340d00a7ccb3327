/* Finds CUPTI. */
#pragma once

#include "lookup/cupti_abi.h"

#include <stdbool.h>

/* Returns NULL, or else why CUPTI cannot be had. */
const char *cupti_open(struct cupti_functions *functions);
/* The handle of the copy that the program has loaded, or NULL. */
void *cupti_open_loaded(void);
