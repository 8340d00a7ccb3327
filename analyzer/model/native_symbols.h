#pragma once

#include "places.h"

/* Looks the offset up in the module on this machine, unless that is another build than the one that ran. */
struct place native_place(const char *path, const char *build_id, uint64_t offset);
