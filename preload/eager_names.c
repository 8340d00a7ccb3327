#include "eager_names.h"

#include "containers.h"
#include "writer.h"

/* A batch waits for one launch per this many records written so far, so the records grow as the root of the launches.
 */
enum { RECORDS_PER_AWAITED_LAUNCH = 32 };

static LIST_OF(uint64_t) counts; /* by the name's id */
static LIST_OF(uint32_t) counted_names;
static uint64_t launches_waiting, records_written;

static bool make_room_for(uint32_t name)
{
    if (!LIST_RESERVE(&counts, (size_t)name + 1))
        return false;
    while (counts.count <= name)
        counts.items[counts.count++] = 0;
    return true;
}

void eager_names_take(struct name_log *log, uint64_t launches)
{
    uint64_t oldest = launches - log->taken > NAME_LOG_LENGTH ? launches - NAME_LOG_LENGTH : log->taken;
    log->taken = launches;
    launches_waiting += launches - oldest;
    for (uint64_t launch = oldest; launch < launches; launch++) {
        uint32_t name = __atomic_load_n(&log->names[launch % NAME_LOG_LENGTH], __ATOMIC_RELAXED);
        if (UNLIKELY(name >= counts.count) && !make_room_for(name))
            return;
        if (!counts.items[name]++ && !LIST_APPEND(&counted_names, name))
            return;
    }
}

void eager_names_write(void)
{
    for (size_t i = 0; i < counted_names.count; i++) {
        uint32_t name = counted_names.items[i];
        EMIT(eager_name, .name = name, .count = counts.items[name]);
        counts.items[name] = 0;
    }
    records_written += counted_names.count;
    launches_waiting = counted_names.count = 0;
}

void eager_names_write_if_due(void)
{
    if (launches_waiting > records_written / RECORDS_PER_AWAITED_LAUNCH)
        eager_names_write();
}
