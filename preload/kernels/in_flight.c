#include "in_flight.h"

#include "base/containers.h"
#include "base/hot_path.h"
#include "base/quick_clock.h"
#include "device/contexts.h"
#include "lookup/driver.h"
#include "lookup/streams.h"
#include "trace/queue.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

enum { MAX_WRITTEN = 16 };
/* Threads that trade places faster than this launch side by side. Their kernels have no order worth paying for. */
enum { SIDE_BY_SIDE_US = 20, LAUNCHES_IN_NO_ORDER = 256 };

/* Kernels are ordered by turn. A new turn begins with each wait, and when another thread starts to launch, so that
 * most launches only read this. */
static struct {
    _Alignas(CACHE_LINE) uint64_t turn;
    const struct kernel_ring *launcher;
} order HOT_DATA;

static struct kernel_ring *rings;
static uint64_t finished_before[TRACE_MAX_DEVICES]; /* a turn */
static struct map finished_before_by_stream;        /* likewise */
static uint64_t graphs_launched;
static struct map last_graph_by_stream;  /* the value of graphs_launched, for streams not waited for since */
static struct map last_graph_waited_for; /* with several devices, by stream and device */

static uint64_t begin_turn(void)
{
    return __atomic_add_fetch(&order.turn, 1, __ATOMIC_RELAXED);
}

bool in_flight_needs_turn(const struct kernel_ring *ring)
{
    return UNLIKELY(LOAD(order.launcher) != ring) && ring->count >= ring->next_claim;
}

void in_flight_take_turn(struct kernel_ring *ring)
{
    uint64_t now = quick_clock_us();
    if (now < ring->turn_taken_us + SIDE_BY_SIDE_US)
        ring->next_claim = ring->count + LAUNCHES_IN_NO_ORDER;
    ring->turn_taken_us = now;
    STORE(order.launcher, ring);
    begin_turn();
}

void in_flight_add_ring(struct kernel_ring *ring)
{
    ring->next = rings;
    rings = ring;
}

void in_flight_add_kernel(struct kernel_ring *ring, uint64_t launch, cu_handle stream)
{
    struct recent_kernel *kernel = &ring->kernels[launch % RECENT_KERNELS];
    STORE(kernel->turn, LOAD(order.turn));
    STORE(kernel->stream, stream);
    __atomic_store_n(&ring->count, launch + 1, __ATOMIC_RELEASE);
}

void in_flight_add_graph(uint64_t key_of_stream)
{
    STORE(graphs_launched, graphs_launched + 1);
    map_put(&last_graph_by_stream, key_of_stream, graphs_launched);
}

bool in_flight_has_seen_graphs(void)
{
    return LOAD(graphs_launched);
}

bool in_flight_has_graphs(uint64_t key_of_stream)
{
    return map_get(&last_graph_by_stream, key_of_stream);
}

struct launch_mark before_wait(void)
{
    if (!queue_is_empty() && recorder_enter()) /* launches count only once they are written */
        recorder_leave();
    return (struct launch_mark){begin_turn(), LOAD(graphs_launched)};
}

static bool is_default(cu_handle stream)
{
    return !stream || stream == CU_LEGACY_STREAM || stream == CU_PER_THREAD_STREAM;
}

/* Each device has default streams of its own, under the same handles. */
static uint64_t key_on(unsigned device, cu_handle stream, uint64_t key)
{
    return is_default(stream) ? mix(key, device + 1) : key;
}

static bool is_only_device(unsigned device)
{
    return !(devices_in_use() & ~(UINT64_C(1) << device));
}

uint64_t device_of_default_stream(cu_handle stream)
{
    return is_default(stream) && devices_in_use() & (devices_in_use() - 1) ? current_device() % TRACE_MAX_DEVICES + 1
                                                                           : 0;
}

/* Which device a launch was for is left to the reader, who knows the executable's. */
static void write_wait_on(struct record_synchronized_on wait, uint64_t key, uint64_t last_graph)
{
    if (last_graph > map_get(&last_graph_waited_for, key) && map_put(&last_graph_waited_for, key, last_graph))
        emit_synchronized_on(&wait);
}

void on_stream_finished(cu_handle stream, struct launch_mark mark)
{
    unsigned device = is_default(stream) ? current_device() % TRACE_MAX_DEVICES : 0;
    if (!recorder_enter())
        return;
    uint64_t last = map_get(&last_graph_by_stream, stream_key(stream)),
             key = key_on(device, stream, stream_key(stream));
    if (mark.turn > map_get(&finished_before_by_stream, key))
        map_put(&finished_before_by_stream, key, mark.turn);
    bool covers_graphs = last && last <= mark.graphs;
    if (covers_graphs && is_default(stream) && !is_only_device(device)) {
        write_wait_on((struct record_synchronized_on){device, .stream = (uintptr_t)stream}, key, last);
    } else if (covers_graphs) {
        EMIT(synchronized, .stream = (uintptr_t)stream);
        map_take(&last_graph_by_stream, stream_key(stream));
    }
    recorder_leave();
}

void on_context_finished(cu_handle context, struct launch_mark mark)
{
    unsigned device = device_of_context(context) % TRACE_MAX_DEVICES;
    if (!recorder_enter())
        return;
    if (mark.turn > finished_before[device])
        finished_before[device] = mark.turn;
    bool covers_graphs = last_graph_by_stream.count && graphs_launched == mark.graphs;
    if (covers_graphs && !is_only_device(device)) {
        write_wait_on((struct record_synchronized_on){device, .whole_context = true}, device + 1, graphs_launched);
    } else if (covers_graphs) {
        EMIT(synchronized, .whole_context = true);
        map_clear(&last_graph_by_stream);
    }
    recorder_leave();
}

static const struct recent_kernel *newest_unread(const struct kernel_ring *ring)
{
    return &ring->kernels[(ring->unread - 1) % RECENT_KERNELS];
}

static struct kernel_ring *ring_with_newest_unread(void)
{
    struct kernel_ring *newest = NULL;
    for (struct kernel_ring *ring = rings; ring; ring = ring->next)
        if (ring->unread && (!newest || LOAD(newest_unread(ring)->turn) > LOAD(newest_unread(newest)->turn)))
            newest = ring;
    return newest;
}

/* To ask for the device of each launch would cost too much, so a kernel has finished once it has on all that it may
 * have been for. */
static bool has_finished(const struct kernel_ring *ring, const struct recent_kernel *kernel)
{
    cu_handle stream = LOAD(kernel->stream);
    uint64_t turn = LOAD(kernel->turn),
             key = stream == CU_PER_THREAD_STREAM ? ring->own_stream_key : stream_key(stream);
    for (uint64_t left = devices_in_use() ?: 1; left; left &= left - 1) {
        unsigned device = __builtin_ctzll(left);
        if (turn >= finished_before[device] && turn >= map_get(&finished_before_by_stream, key_on(device, stream, key)))
            return false;
    }
    return true;
}

void in_flight_write_kernels(void)
{
    for (struct kernel_ring *ring = rings; ring; ring = ring->next)
        ring->unread = __atomic_load_n(&ring->count, __ATOMIC_ACQUIRE);
    struct record_recent_kernel newest_first[MAX_WRITTEN];
    struct kernel_ring *ring;
    size_t count = 0;
    for (int seen = 0; seen < RECENT_KERNELS && count < MAX_WRITTEN && (ring = ring_with_newest_unread()); seen++) {
        const struct recent_kernel *kernel = newest_unread(ring);
        uint32_t name = name_log_at(ring->names, --ring->unread);
        if (!has_finished(ring, kernel))
            newest_first[count++] = (struct record_recent_kernel){name, (uintptr_t)LOAD(kernel->stream)};
    }
    while (count)
        emit_recent_kernel(&newest_first[--count]);
}
