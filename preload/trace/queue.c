#include "queue.h"

#include "base/hot_path.h"
#include "encoder.h"
#include "trace_stop.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = TRACE_QUEUE_LENGTH / 2 };
/* Naps are counted, and not timed, so that a process which is stopped for a while does not time out. */
enum { SPINS = 200, SHORT_NAPS = 100, SHORT_NAP_NS = 50000, LONG_NAP_NS = 10000000 };
static const unsigned naps_for[] = {[QUEUE_WAIT_BRIEFLY] = SHORT_NAPS + 20, [QUEUE_WAIT] = SHORT_NAPS + 1000};

/* Every event changes the first, and only a batch the second, so they lie apart. */
static struct {
    _Alignas(CACHE_LINE) uint32_t taken;
    _Alignas(CACHE_LINE) uint32_t written;
} tickets HOT_DATA;

static struct queued_event *places HOT_DATA;
static THREAD_LOCAL uint32_t after_my_ticket;

static inline struct queued_event *place_of(uint32_t ticket)
{
    return &places[ticket % TRACE_QUEUE_LENGTH];
}

/* No thread may wait for room with a ticket in hand: whoever makes the room would wait for it in turn. Guessing the
 * ticket, rather than reading it, fetches the counter from another processor once and not twice. */
static inline bool take_ticket(void)
{
    uint32_t ticket = after_my_ticket, written;
    do {
        written = __atomic_load_n(&tickets.written, __ATOMIC_ACQUIRE);
        if (UNLIKELY((int32_t)(ticket - written) >= TRACE_QUEUE_LENGTH)) {
            after_my_ticket = written;
            return false;
        }
    } while (
        !__atomic_compare_exchange_n(&tickets.taken, &ticket, ticket + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    after_my_ticket = ticket + 1;
    return true;
}

struct queued_event *queue_take_place(void)
{
    if (UNLIKELY(thread_is_recording || !places))
        return NULL;
    uint32_t thread = recorder_thread();
    uint64_t time = recorder_quick_now();
    recorder_mark_thread(true);
    if (UNLIKELY(!take_ticket())) {
        recorder_mark_thread(false);
        return NULL;
    }
    struct queued_event *event = place_of(after_my_ticket - 1);
    event->thread = thread;
    event->time = time;
    return event;
}

bool queue_publish(struct queued_event *event)
{
    uint32_t after = after_my_ticket;
    __atomic_store_n(&event->ticket, after, __ATOMIC_RELEASE);
    recorder_mark_thread(false);
    return after % BATCH == 0;
}

void queue_open(struct queued_event *in_trace)
{
    places = in_trace;
}

uint32_t queue_tickets_taken(void)
{
    return __atomic_load_n(&tickets.taken, __ATOMIC_RELAXED);
}

bool queue_is_empty(void)
{
    return __atomic_load_n(&tickets.taken, __ATOMIC_RELAXED) == __atomic_load_n(&tickets.written, __ATOMIC_ACQUIRE);
}

static inline bool is_filled_in(uint32_t ticket)
{
    return __atomic_load_n(&place_of(ticket)->ticket, __ATOMIC_ACQUIRE) == ticket + 1;
}

/* libc's nanosleep is a cancellation point. */
static void nap(long nanoseconds)
{
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

/* It takes a few instructions, unless the thread has lost its processor. But a file system that fails to write a page
 * may put the old one back, and the job must not wait for that event for ever. */
static RARE bool wait_until_filled_in(uint32_t ticket, enum queue_wait timeout)
{
    int kept_error = errno;
    for (unsigned spins = 0; spins < SPINS && !is_filled_in(ticket); spins++) {
    }
    for (unsigned naps = 0;
         naps < naps_for[timeout] && !is_filled_in(ticket) && recorder_is_on() && trace_file_is_intact(&trace); naps++)
        nap(naps < SHORT_NAPS ? SHORT_NAP_NS : LONG_NAP_NS);
    bool filled_in = is_filled_in(ticket);
    if (!filled_in && timeout == QUEUE_WAIT)
        recorder_give_up(trace_file_is_intact(&trace) ? ETIMEDOUT : STOP_CONTENTS_LOST);
    errno = kept_error;
    return filled_in;
}

/* Inlined, so that the two calls for each event are direct ones. */
inline __attribute__((always_inline)) void queue_write(enum queue_wait timeout, queue_visitor *expect,
                                                       queue_visitor *write)
{
    uint32_t ticket = tickets.written, end = __atomic_load_n(&tickets.taken, __ATOMIC_RELAXED);
    for (uint32_t ahead = ticket; ahead != end && is_filled_in(ahead); ahead++)
        expect(place_of(ahead));
    for (; ticket != end && (LIKELY(is_filled_in(ticket)) || wait_until_filled_in(ticket, timeout)); ticket++) {
        const struct queued_event *event = place_of(ticket);
        encoder_stamp(event->time, event->thread);
        encoder_take_ticket(ticket);
        write(event);
    }
    __atomic_store_n(&tickets.written, ticket, __ATOMIC_RELEASE);
}
