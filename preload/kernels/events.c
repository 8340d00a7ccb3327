#include "events.h"

#include "base/containers.h"
#include "device/open_captures.h"
#include "in_flight.h"
#include "lookup/streams.h"
#include "trace/recorder.h"
#include "trace/writer.h"

/* The events that stand for launches which are not known to have finished. */
static struct map following_graphs;

static bool enter_if_order_matters(void)
{
    return (in_flight_has_seen_graphs() || any_capture_is_open()) && recorder_enter();
}

static uint64_t device_to_write(cu_handle stream)
{
    return in_flight_has_seen_graphs() ? device_of_default_stream(stream) : 0;
}

void on_event_record(cu_handle event, cu_handle stream)
{
    uint64_t device = device_to_write(stream);
    if (!enter_if_order_matters())
        return;
    struct capture *capture = capture_with_id(capture_joined_by(stream));
    bool follows_graphs = !capture && in_flight_has_graphs(stream_key(stream));
    if (capture)
        capture->working_stream_key = 0;
    if (follows_graphs)
        map_put(&following_graphs, (uintptr_t)event, true);
    else
        map_take(&following_graphs, (uintptr_t)event);
    if (capture || follows_graphs)
        EMIT(event_record, (uintptr_t)event, (uintptr_t)stream, device, capture ? capture->id : 0);
    recorder_leave();
}

void on_event_wait(cu_handle event, cu_handle stream)
{
    uint64_t device = device_to_write(stream);
    if (!enter_if_order_matters())
        return;
    uint64_t capture = capture_joined_by(stream);
    bool follows_graphs = !capture && map_get(&following_graphs, (uintptr_t)event);
    if (follows_graphs)
        in_flight_add_graph(stream_key(stream));
    if (capture || follows_graphs)
        EMIT(event_wait, (uintptr_t)event, (uintptr_t)stream, device, capture);
    recorder_leave();
}

void on_event_done(cu_handle event)
{
    if (!in_flight_has_seen_graphs() || !recorder_enter())
        return;
    if (map_take(&following_graphs, (uintptr_t)event))
        EMIT(event_done, (uintptr_t)event);
    recorder_leave();
}

void on_event_destroy(cu_handle event)
{
    if (!in_flight_has_seen_graphs() || !recorder_enter())
        return;
    map_take(&following_graphs, (uintptr_t)event);
    recorder_leave();
}
