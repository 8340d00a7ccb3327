/* A JSON file as any system may have saved it: in UTF-8 or UTF-16, with or without a byte order mark. */
#pragma once

#include <jansson.h>

/* Returns NULL, with the reason in `problem`, if it cannot be read. The file may be a pipe. */
json_t *read_json_file(const char *path, const char **problem);
