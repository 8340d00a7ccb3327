/* Traces get attached to bug reports, so secrets stay out of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool may_record_variable(const char *name, const char *value);
/* Joins NUL-separated arguments with spaces, and blanks the values of options such as --hf-token. */
void redact_command(const char *arguments, size_t length, char *command, size_t size);
