/* A JSON file in UTF-8, with or without a byte order mark. */
#pragma once

#include <jansson.h>

/* Returns NULL, with the reason in `problem`, if it cannot be read. The file may be a pipe. */
json_t *read_json_file(const char *path, const char **problem);
