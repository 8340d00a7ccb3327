/* Traces get attached to bug reports, so secrets stay out of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool may_record_variable(const char *name, const char *value);
/* Joins NUL-separated arguments with spaces, and blanks the values of options such as --hf-token. */
void redact_command(const char *arguments, size_t length, char *command, size_t size);
/* Keeps the first line of an exception's message, as far as it fits and up to any secret or tensor's values. */
void redact_message(const char *message, char *kept, size_t size);
/* Whether a dict's key is a short name, and not data. */
bool may_record_key(const char *key);
