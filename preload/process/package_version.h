/* The version of one of NVIDIA's libraries that pip installed. Their files are named alike from release to release, and
 * asking the library would start it up, so the version is read from the name of the package's record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False if the file is not such a library, or its record is missing or ambiguous. */
bool package_version(const char *library_path, char *version, size_t size);
