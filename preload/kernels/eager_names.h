/* Which kernels run outside graphs. A launch only logs its name; the logs are summed and written in batches. */
#pragma once

#include <stdint.h>

enum { NAME_LOG_LENGTH = 8192 };

/* One thread's latest launches. It must be taken at least once in every NAME_LOG_LENGTH of them. */
struct name_log {
    uint32_t names[NAME_LOG_LENGTH];
    uint64_t taken;
};

/* `launch` counts the thread's launches from 0. */
static inline void name_log_add(struct name_log *log, uint64_t launch, uint32_t name)
{
    __atomic_store_n(&log->names[launch % NAME_LOG_LENGTH], name, __ATOMIC_RELAXED);
}

static inline uint32_t name_log_at(const struct name_log *log, uint64_t launch)
{
    return __atomic_load_n(&log->names[launch % NAME_LOG_LENGTH], __ATOMIC_RELAXED);
}

/* These need the recorder's lock. */
void eager_names_take(struct name_log *log, uint64_t launches);
void eager_names_write_if_due(void);
void eager_names_write(void);
