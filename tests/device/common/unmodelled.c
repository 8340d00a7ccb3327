/* Gives a library every function that the real one exports (the list named by EXPORTS). These definitions are weak, so
 * they remain only where nothing is modelled. */
#include "unmodelled.h"

#include <string.h>

#define EXPORT(name) \
    __attribute__((weak)) void name(void) \
    { \
        unmodelled(#name); \
    }
#include EXPORTS
#undef EXPORT

void *find_export(const char *wanted)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } exports[] = {
#define EXPORT(name) {#name, name},
#include EXPORTS
    };
    for (size_t i = 0; i < sizeof exports / sizeof *exports; i++)
        if (strcmp(exports[i].name, wanted) == 0)
            return (void *)exports[i].function;
    return NULL;
}
