#include "eager_names.h"

#include "base/containers.h"
#include "base/hot_path.h"
#include "trace/writer.h"

/* A batch waits for one launch per this many records written so far, so the records grow as the root of the launches.
 */
enum { RECORDS_PER_AWAITED_LAUNCH = 32 };

/* Launches in a row count in different lanes, so that those of one kernel do not wait for each other. */
enum { LANES = 4 };

struct count {
    uint64_t lanes[LANES];
};

static LIST_OF(struct count) counts;    /* by the name's id */
static LIST_OF(uint32_t) counted_names; /* once for each lane */
static uint64_t launches_waiting, records_written;

static RARE bool count_first(uint32_t name, size_t lane)
{
    if (!LIST_RESERVE(&counts, (size_t)name + 1))
        return false;
    while (counts.count <= name)
        counts.items[counts.count++] = (struct count){0};
    counts.items[name].lanes[lane] = 1;
    return LIST_APPEND(&counted_names, name);
}

/* Returns how many it counted: it stops at a name that its lane has not had yet. */
static size_t count_known(const struct name_log *log, uint64_t from, uint64_t end)
{
    struct count *items = counts.items;
    uint64_t launch = from, known = counts.count;
    for (; launch < end; launch++) {
        uint32_t name = name_log_at(log, launch);
        if (UNLIKELY(name >= known || !items[name].lanes[launch % LANES]))
            break;
        items[name].lanes[launch % LANES]++;
    }
    return launch - from;
}

void eager_names_take(struct name_log *log, uint64_t launches)
{
    uint64_t launch = launches - log->taken > NAME_LOG_LENGTH ? launches - NAME_LOG_LENGTH : log->taken;
    log->taken = launches;
    launches_waiting += launches - launch;
    while ((launch += count_known(log, launch, launches)) < launches &&
           count_first(name_log_at(log, launch), launch % LANES))
        launch++;
}

void eager_names_write(void)
{
    for (size_t i = 0; i < counted_names.count; i++) {
        uint32_t name = counted_names.items[i];
        uint64_t launches = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            launches += counts.items[name].lanes[lane];
        counts.items[name] = (struct count){0};
        if (launches)
            EMIT(eager_name, .name = name, .count = launches);
        records_written += launches > 0;
    }
    launches_waiting = counted_names.count = 0;
}

void eager_names_write_if_due(void)
{
    if (launches_waiting > records_written / RECORDS_PER_AWAITED_LAUNCH)
        eager_names_write();
}
