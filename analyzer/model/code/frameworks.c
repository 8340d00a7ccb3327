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
    return
#include "frameworks.def"
        false;
}

bool function_has_trait(const char *name, enum frame_trait trait)
{
#define FUNCTIONS(row_trait, ...) (trait == FRAME_##row_trait && matches_any(name, LIST(__VA_ARGS__))) ||
    return
#include "frameworks.def"
        false;
}

const char *package_of(const char *path)
{
    const char *name = NULL;
    for (const char *found = path; (found = strstr(found, "-packages/"));)
        name = found += strlen("-packages/");
    return name ? format("%.*s", (int)strcspn(name, "/."), name) : "";
}

bool is_known_library(const char *package)
{
#define LIBRARIES(...) matches_any(package, LIST(__VA_ARGS__)) ||
    return
#include "frameworks.def"
        false;
}

enum routine routine_of(const char *path, const char *function)
{
#define ROUTINE(key, role, file, ...) \
    matches_any(function, LIST(__VA_ARGS__)) && !fnmatch("*" file, path, 0) ? ROUTINE_##key:
    return
#include "frameworks.def"
        ROUTINE_COUNT;
}
