/* Work that cannot finish until something happens outside the process. */
#include "../data/data.h"
#include "stream.h"

#include <unistd.h>

enum { POLL_MICROSECONDS = 500 };

static __thread CUstream running_on;
static useconds_t least_wait;

__attribute__((constructor)) static void read_least_wait(void)
{
    least_wait = setting("SIM_WAIT_US", 0);
}

static void add(Waits *waits, Awaited awaited)
{
    for (size_t i = 0; i < waits->count; i++) {
        if (waits->items[i].subject == awaited.subject) {
            waits->items[i].turn = awaited.turn > waits->items[i].turn ? awaited.turn : waits->items[i].turn;
            return;
        }
    }
    APPEND(waits->items, waits->count, awaited);
}

void waits_merge(Waits *into, const Waits *from)
{
    for (size_t i = 0; i < from->count; i++)
        add(into, from->items[i]);
}

void waits_clear(Waits *waits)
{
    free(waits->items);
    *waits = (Waits){0};
}

bool waits_are_over(Waits *waits)
{
    LOCKED();
    for (size_t i = 0; i < waits->count; i++)
        if (!waits->items[i].is_over(waits->items[i].subject, waits->items[i].turn))
            return false;
    waits_clear(waits);
    data_catch_up();
    return true;
}

void waits_sit_out(Waits *waits)
{
    if (least_wait)
        usleep(least_wait);
    while (!waits_are_over(waits))
        usleep(POLL_MICROSECONDS);
}

void stream_await(Awaited awaited)
{
    LOCKED();
    add(&running_on->waits, awaited);
    add(&running_on->context->waits, awaited);
}

void run_host_function(CUstream stream, CUhostFn function, void *data)
{
    running_on = stream;
    function(data);
}
