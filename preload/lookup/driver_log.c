#include "driver_log.h"

#include "driver.h"

#include <stdlib.h>
#include <string.h>

enum { WHOLE_LOG_BYTES = 25600, TAIL_BYTES = 2048 };

static unsigned first_wanted; /* 0 until something is skipped */

void driver_log_skip(void)
{
    unsigned position = 0;
    if (!DRIVER(cuLogsCurrent, &position, 0))
        __atomic_store_n(&first_wanted, position, __ATOMIC_RELAXED);
}

char *driver_log_tail(void)
{
    unsigned position = __atomic_load_n(&first_wanted, __ATOMIC_RELAXED);
    size_t size = WHOLE_LOG_BYTES;
    char *log = calloc(1, size + 1);
    if (!log || DRIVER(cuLogsDumpToMemory, position ? &position : NULL, log, &size, 0)) {
        free(log);
        return NULL;
    }
    size = strlen(log);
    const char *cut = size > TAIL_BYTES ? strchr(log + size - TAIL_BYTES, '\n') : NULL;
    if (cut && cut[1])
        memmove(log, cut + 1, strlen(cut + 1) + 1);
    return log;
}
