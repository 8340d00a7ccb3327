#pragma once

#include "place.h"

/* Looks the offset up in the module on this machine, unless that is another build than the one that ran. */
struct place native_place(const char *path, const char *build_id, uint64_t offset);
/* Where the code at that offset was inlined; level 1 is its nearest caller. The line is 0 past the outermost. */
struct place native_inliner(const char *path, const char *build_id, uint64_t offset, int level);
