/* Traces travel compressed, or in archives. */
#pragma once

#include <stdbool.h>

/* What to tell the user of such a file, with the command that unpacks it; NULL if it is no such file. */
const char *describe_packed(const char *path);
/* Whether its name is that of a trace or a summary that was compressed, and that is not there beside it. */
bool is_only_packed_copy(const char *path);
bool is_named_like_archive(const char *path);
