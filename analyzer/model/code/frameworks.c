#include "frameworks.h"

#include <fnmatch.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool matches_any(const char *name, const char *const patterns[])
{
    while (*patterns && fnmatch(*patterns, name, 0))
        patterns++;
    return *patterns;
}

bool file_has_trait(const char *path, enum frame_trait trait)
{
#define FILES(row_trait, ...) (trait == FRAME_##row_trait && contains_any(path, LIST(__VA_ARGS__))) ||
#define FUNCTIONS(...)
    return
#include "frameworks.def"
        false;
}

bool function_has_trait(const char *name, enum frame_trait trait)
{
#define FILES(...)
#define FUNCTIONS(row_trait, ...) (trait == FRAME_##row_trait && matches_any(name, LIST(__VA_ARGS__))) ||
    return
#include "frameworks.def"
        false;
}
