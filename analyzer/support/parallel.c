#include "parallel.h"

#include "base.h"

#include <pthread.h>
#include <sched.h>

/* More would wait for the disk, and each holds the tables of one trace. */
enum { MOST_THREADS = 32 };

struct shift {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count, next;
};

static void work_through(struct shift *shift)
{
    for (size_t index; (index = __atomic_fetch_add(&shift->next, 1, __ATOMIC_RELAXED)) < shift->count;)
        shift->work(shift->context, index);
}

static void *help(void *shift)
{
    work_through(shift);
    hand_over_kept();
    return NULL;
}

void in_parallel(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct shift shift = {work, context, count, 0};
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_THREADS : CPU_COUNT(&allowed), helpers = 0;
    pthread_t threads[MOST_THREADS];
    while (helpers + 1 < MIN(MIN(cores, count), MOST_THREADS) && !pthread_create(&threads[helpers], NULL, help, &shift))
        helpers++;
    work_through(&shift);
    while (helpers)
        pthread_join(threads[--helpers], NULL);
}
