#include "data.h"

#include "../driver/memory.h"

enum { TARGETS_REMEMBERED = 4 };

typedef struct {
    Work work;
    Awaited awaited;
    bool writes_known_memory;
} Deferred;

static Deferred *deferred;
static size_t deferred_count;
static Work targets[TARGETS_REMEMBERED];

static bool writes(const Work *work, const char *address, size_t size)
{
    return address < work->to + work->to_size && work->to < address + size;
}

static void copy(const Work *work)
{
    memmove(work->to, work->from, work->to_size);
}

static void defer(Work work, Awaited awaited)
{
    APPEND(deferred, deferred_count, ((Deferred){work, awaited, space_find((CUdeviceptr)work.to)}));
}

void data_catch_up(void)
{
    size_t left = 0;
    LOCKED();
    for (size_t i = 0; i < deferred_count; i++) {
        Deferred item = deferred[i];
        bool must_wait = !item.awaited.is_over(item.awaited.subject, item.awaited.turn);
        for (size_t earlier = 0; earlier < left; earlier++)
            must_wait |= writes(&deferred[earlier].work, item.work.from, item.work.from_size);
        if (must_wait)
            deferred[left++] = item;
        else if (item.work.to_size && (!item.writes_known_memory || space_find((CUdeviceptr)item.work.to)))
            item.work.run(&item.work);
    }
    deferred_count = left;
}

void data_receive(Awaited awaited, void *to, const void *from, size_t size)
{
    static unsigned next;
    LOCKED();
    defer(targets[next++ % TARGETS_REMEMBERED] = (Work){copy, to, from, size, size, 0}, awaited);
    data_catch_up();
}

bool data_was_received(const void *address)
{
    LOCKED();
    for (size_t i = 0; i < TARGETS_REMEMBERED; i++)
        if (writes(&targets[i], address, 1))
            return true;
    return false;
}

bool data_run(Work work)
{
    LOCKED();
    data_catch_up();
    for (size_t i = deferred_count; i--;) {
        if (writes(&deferred[i].work, work.from, work.from_size)) {
            defer(work, deferred[i].awaited);
            return false;
        }
    }
    /* What is written later wins. */
    for (size_t i = 0; i < deferred_count; i++)
        if (writes(&deferred[i].work, work.to, work.to_size))
            deferred[i].work.to_size = 0;
    work.run(&work);
    return true;
}

bool data_copy(void *to, const void *from, size_t size)
{
    return data_run((Work){copy, to, from, size, size, 0});
}
