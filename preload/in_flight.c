#include "in_flight.h"

#include "containers.h"
#include "recorder.h"
#include "streams.h"
#include "writer.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* The ring holds more than is written, since a wait on one stream empties only that stream's entries. */
enum { RING_SIZE = 64, MAX_WRITTEN = 16, EVERY_STREAM = 0 };

/* It takes no lock. An entry that is read just as it is written may mix two launches, which is harmless. */
static struct recent_kernel {
    uint64_t stream_key; /* 0 once it has finished */
    cu_handle stream;
    uint32_t name;
} ring[RING_SIZE];

static uint64_t kernels_launched, graphs_launched;
static uint64_t kernels_finished;       /* all before this one have */
static struct map last_graph_by_stream; /* the value of graphs_launched, for streams not waited for since */
static bool graphs_in_flight;

void in_flight_add_kernel(uint32_t name, cu_handle stream)
{
    struct recent_kernel *kernel = &ring[__atomic_fetch_add(&kernels_launched, 1, __ATOMIC_RELAXED) % RING_SIZE];
    STORE(kernel->name, name);
    STORE(kernel->stream, stream);
    STORE(kernel->stream_key, stream_key(stream));
}

void in_flight_add_graph(cu_handle stream)
{
    STORE(graphs_launched, graphs_launched + 1);
    map_put(&last_graph_by_stream, stream_key(stream), graphs_launched);
    STORE(graphs_in_flight, true);
}

struct launch_mark before_wait(void)
{
    return (struct launch_mark){LOAD(kernels_launched), LOAD(graphs_launched)};
}

static uint64_t oldest_unfinished(void)
{
    uint64_t finished = LOAD(kernels_finished), launched = LOAD(kernels_launched);
    return launched - finished > RING_SIZE ? launched - RING_SIZE : finished;
}

static void finish_kernels(uint64_t key, uint64_t end)
{
    bool all_finished = true;
    for (uint64_t i = oldest_unfinished(); key != EVERY_STREAM && i < end; i++) {
        uint64_t found = LOAD(ring[i % RING_SIZE].stream_key);
        if (found == key)
            STORE(ring[i % RING_SIZE].stream_key, 0);
        else if (found)
            all_finished = false;
    }
    if (all_finished && end > LOAD(kernels_finished))
        STORE(kernels_finished, end);
}

void on_stream_finished(cu_handle stream, struct launch_mark mark)
{
    finish_kernels(stream_key(stream), mark.kernels);
    if (!LOAD(graphs_in_flight) || !recorder_enter())
        return;
    uint64_t last = map_get(&last_graph_by_stream, stream_key(stream));
    if (last && last <= mark.graphs) {
        EMIT(synchronized, .stream = (uintptr_t)stream);
        map_take(&last_graph_by_stream, stream_key(stream));
        STORE(graphs_in_flight, last_graph_by_stream.count > 0);
    }
    recorder_leave();
}

void on_context_finished(struct launch_mark mark)
{
    finish_kernels(EVERY_STREAM, mark.kernels);
    if (!LOAD(graphs_in_flight) || !recorder_enter())
        return;
    if (graphs_in_flight && graphs_launched == mark.graphs) {
        EMIT(synchronized, .whole_context = true);
        map_clear(&last_graph_by_stream);
        STORE(graphs_in_flight, false);
    }
    recorder_leave();
}

void in_flight_write_kernels(void)
{
    struct record_recent_kernel newest_first[MAX_WRITTEN];
    size_t count = 0;
    for (uint64_t oldest = oldest_unfinished(), i = LOAD(kernels_launched); i > oldest && count < MAX_WRITTEN; i--) {
        struct recent_kernel *kernel = &ring[(i - 1) % RING_SIZE];
        if (LOAD(kernel->stream_key))
            newest_first[count++] = (struct record_recent_kernel){LOAD(kernel->name), (uintptr_t)LOAD(kernel->stream)};
    }
    while (count)
        emit_recent_kernel(&newest_first[--count]);
}
