#include "eager.h"

#include "base/hot_path.h"
#include "device/device_memory.h"
#include "eager_names.h"
#include "in_flight.h"
#include "kernel_names.h"
#include "lookup/streams.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Short runs are sampled densely and long ones sparsely. */
enum { MIN_SAMPLE_GAP = 16, MAX_SAMPLE_GAP = 4096, LAUNCHES_PER_GAP_STEP = 256 };
_Static_assert(MAX_SAMPLE_GAP * 3 / 2 <= NAME_LOG_LENGTH, "each sample takes the log before it is overwritten");

/* Only its thread writes a counter, so a launch costs no atomic operation. A new thread takes over a finished one's. */
struct counter {
    _Alignas(CACHE_LINE) struct kernel_ring ring; /* which counts the launches */
    uint64_t last_sample, next_sample;
    bool in_use;
    struct counter *next;
    struct name_log log;
};

static struct counter *counters;
static pthread_key_t thread_exit;
static THREAD_LOCAL struct counter *mine;

static void give_back(void *counter)
{
    mine = NULL;
    __atomic_store_n(&((struct counter *)counter)->in_use, false, __ATOMIC_RELEASE);
}

static RARE struct counter *take_counter(void)
{
    if (!recorder_enter())
        return NULL;
    static bool has_key;
    has_key = has_key || !pthread_key_create(&thread_exit, give_back);
    struct counter *counter = counters;
    while (counter && __atomic_load_n(&counter->in_use, __ATOMIC_ACQUIRE))
        counter = counter->next;
    if (!counter && (counter = aligned_alloc(CACHE_LINE, sizeof *counter))) {
        *counter = (struct counter){.next_sample = MIN_SAMPLE_GAP, .next = counters};
        counter->ring.names = &counter->log;
        __atomic_store_n(&counters, counter, __ATOMIC_RELEASE);
        in_flight_add_ring(&counter->ring);
    }
    if (!counter) {
        recorder_give_up(ENOMEM);
    } else {
        __atomic_store_n(&counter->in_use, true, __ATOMIC_RELAXED);
        counter->ring.own_stream_key = stream_key(CU_PER_THREAD_STREAM);
        if (has_key)
            pthread_setspecific(thread_exit, counter);
    }
    recorder_leave();
    return counter;
}

static __attribute__((noinline)) void sample(struct counter *counter)
{
    uint64_t weight = counter->ring.count - counter->last_sample;
    uint64_t gap = MIN_SAMPLE_GAP + counter->ring.count / LAUNCHES_PER_GAP_STEP;
    gap = gap < MAX_SAMPLE_GAP ? gap : MAX_SAMPLE_GAP;
    counter->last_sample = counter->ring.count;
    /* An even gap could keep landing on the same kernel of every step. */
    counter->next_sample = counter->ring.count + gap / 2 + mix(0, counter->ring.count) % gap;
    int kept_error = errno;
    uint32_t stack = stack_of_tensor();
    if (recorder_enter()) {
        eager_flush();
        EMIT(eager_sample, .weight = weight, .stack = stack);
        recorder_leave();
        device_memory_sample_if_due();
    }
    errno = kept_error;
}

static inline void count_launch(struct counter *counter, uint32_t name, cu_handle stream)
{
    uint64_t launch = counter->ring.count;
    name_log_add(&counter->log, launch, name);
    in_flight_add_kernel(&counter->ring, launch, stream);
    if (UNLIKELY(launch + 1 >= counter->next_sample))
        sample(counter);
}

void eager_count(cu_handle function, cu_handle stream)
{
    if (!mine && !(mine = take_counter()))
        return;
    if (in_flight_needs_turn(&mine->ring))
        in_flight_take_turn(&mine->ring);
    count_launch(mine, kernel_name_id(function), stream);
}

inline __attribute__((always_inline)) bool eager_count_if_usual(cu_handle function, cu_handle stream)
{
    struct counter *counter = mine;
    uint32_t name;
    if (UNLIKELY(!counter || in_flight_needs_turn(&counter->ring) || !kernel_name_is_cached(function, &name)))
        return false;
    count_launch(counter, name, stream);
    return true;
}

uint64_t eager_launches(void)
{
    uint64_t launches = 0;
    for (const struct counter *counter = __atomic_load_n(&counters, __ATOMIC_ACQUIRE); counter; counter = counter->next)
        launches += __atomic_load_n(&counter->ring.count, __ATOMIC_RELAXED);
    return launches;
}

void eager_write_count(uint64_t launches)
{
    if (launches <= totals.eager_kernels)
        return;
    EMIT(eager_kernels, .count = launches - totals.eager_kernels);
    totals.eager_kernels = launches;
}

void eager_flush(void)
{
    uint64_t launches = 0;
    for (struct counter *counter = counters; counter; counter = counter->next) {
        uint64_t of_thread = __atomic_load_n(&counter->ring.count, __ATOMIC_ACQUIRE);
        eager_names_take(&counter->log, of_thread);
        launches += of_thread;
    }
    eager_write_count(launches);
    eager_names_write_if_due();
}
