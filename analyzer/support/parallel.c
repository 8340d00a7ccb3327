#include "parallel.h"

#include "base.h"

#include <pthread.h>
#include <sched.h>

/* More would wait for the disk, and each holds the tables of one trace. */
enum { MOST_THREADS = 32 };

struct work_queue {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count, next;
};

static void work_through(struct work_queue *work_queue)
{
    for (size_t index; (index = __atomic_fetch_add(&work_queue->next, 1, __ATOMIC_RELAXED)) < work_queue->count;)
        work_queue->work(work_queue->context, index);
}

static void *help(void *work_queue)
{
    work_through(work_queue);
    hand_over_kept();
    return NULL;
}

void in_parallel(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct work_queue work_queue = {work, context, count, 0};
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) ? MOST_THREADS : CPU_COUNT(&allowed), helpers = 0;
    pthread_t threads[MOST_THREADS];
    while (helpers + 1 < MIN(MIN(cores, count), MOST_THREADS) &&
           !pthread_create(&threads[helpers], NULL, help, &work_queue))
        helpers++;
    work_through(&work_queue);
    while (helpers)
        pthread_join(threads[--helpers], NULL);
}
