#include "queue.h"

#include "frequent.h"
#include "graphs.h"
#include "recorder.h"
#include "tensors.h"
#include "writer.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = TRACE_QUEUE_LENGTH / 2, CACHE_LINE = 64 };
enum { SPINS = 200, NAP_NS = 50000, NAPS_OF_A_BRIEF_WAIT = 2000 };

/* Every event changes the first, and only a batch the second, so they lie apart. */
static struct {
    _Alignas(CACHE_LINE) uint32_t taken;
    _Alignas(CACHE_LINE) uint32_t written;
} tickets;

static inline struct queued_event *place_of(uint32_t ticket)
{
    return &trace.queue[ticket % TRACE_QUEUE_LENGTH];
}

static inline void write_event(const struct queued_event *event)
{
    if (event->tag == TAG_launch)
        graphs_write_launch(event);
    else
        tensors_write_event(event);
}

static RARE void write_directly(struct queued_event event)
{
    if (!recorder_enter())
        return;
    write_event(&event);
    recorder_leave();
}

/* No thread may wait for room with a ticket in hand: whoever makes the room would wait for it in turn. Guessing the
 * ticket, rather than reading it, fetches the counter from another processor once and not twice. */
static inline bool take_ticket(uint32_t *ticket)
{
    static THREAD_LOCAL uint32_t guess;
    *ticket = guess;
    do {
        if (UNLIKELY((int32_t)(*ticket - __atomic_load_n(&tickets.written, __ATOMIC_ACQUIRE)) >= TRACE_QUEUE_LENGTH)) {
            guess = __atomic_load_n(&tickets.written, __ATOMIC_RELAXED);
            return false;
        }
    } while (
        !__atomic_compare_exchange_n(&tickets.taken, ticket, *ticket + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    guess = *ticket + 1;
    return true;
}

inline __attribute__((always_inline)) void queue_event(struct queued_event event)
{
    if (UNLIKELY(thread_is_recording))
        return;
    event.thread = recorder_thread();
    event.time = recorder_quick_now();
    uint32_t ticket;
    recorder_mark_thread(true);
    if (UNLIKELY(!trace.queue || !take_ticket(&ticket))) {
        recorder_mark_thread(false);
        return write_directly(event);
    }
    struct queued_event *place = place_of(ticket);
    place->tag = event.tag;
    place->device = event.device;
    place->thread = event.thread;
    place->stack = event.stack;
    place->time = event.time;
    place->tensor = event.tensor;
    __atomic_store_n(&place->ticket, ticket + 1, __ATOMIC_RELEASE);
    recorder_mark_thread(false);
    if (UNLIKELY(ticket % BATCH == BATCH - 1))
        recorder_write_batch();
}

bool queue_is_empty(void)
{
    return __atomic_load_n(&tickets.taken, __ATOMIC_RELAXED) == __atomic_load_n(&tickets.written, __ATOMIC_ACQUIRE);
}

static inline bool is_filled_in(uint32_t ticket)
{
    return __atomic_load_n(&place_of(ticket)->ticket, __ATOMIC_ACQUIRE) == ticket + 1;
}

/* It takes a few instructions, unless the thread has lost its processor. libc's nanosleep is a cancellation point. */
static RARE bool wait_until_filled_in(uint32_t ticket, enum queue_patience patience)
{
    int kept_error = errno;
    uint64_t most = patience == QUEUE_WAIT ? UINT64_MAX : patience == QUEUE_WAIT_BRIEFLY ? NAPS_OF_A_BRIEF_WAIT : 0;
    for (uint64_t tries = 0; tries < most && !is_filled_in(ticket) && recorder_is_on(); tries++)
        if (tries >= SPINS)
            syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    errno = kept_error;
    return is_filled_in(ticket);
}

static __attribute__((noinline, flatten)) void write_up_to(uint32_t end, enum queue_patience patience)
{
    uint32_t ticket = tickets.written;
    for (; ticket != end && (LIKELY(is_filled_in(ticket)) || wait_until_filled_in(ticket, patience)); ticket++) {
        const struct queued_event *event = place_of(ticket);
        writer_stamp(event->time, event->thread);
        writer_take_ticket(ticket);
        write_event(event);
    }
    __atomic_store_n(&tickets.written, ticket, __ATOMIC_RELEASE);
}

void queue_write(enum queue_patience patience)
{
    uint32_t end = __atomic_load_n(&tickets.taken, __ATOMIC_RELAXED);
    if (end != tickets.written)
        write_up_to(end, patience);
}
