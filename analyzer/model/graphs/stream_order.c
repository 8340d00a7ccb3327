#include "stream_order.h"

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, MOST_MARKS = 64 };

struct ordered_event {
    uint64_t key;
    mark_list after;
    UT_hash_handle hh;
};

struct stream *order_stream(struct stream_order *order, uint64_t device, uint64_t handle)
{
    device = device < ANY_DEVICE ? device : order->latest_device;
    bool is_default = handle <= PER_THREAD_STREAM;
    uint64_t key = is_default ? mix(mix(0, device), handle == PER_THREAD_STREAM) : handle;
    struct stream *stream = TABLE_ENSURE(order->streams, key);
    stream->is_independent |= handle <= LEGACY_STREAM;
    return stream;
}

bool order_has_finished(const struct stream_order *order, struct mark work)
{
    return work.position <= work.stream->done_at || work.position <= order->all_done_at[work.stream->device] ||
           work.position <= order->all_done_at[ANY_DEVICE];
}

static void add_mark(struct stream_order *order, mark_list *marks, struct mark work)
{
    struct mark *spare = NULL;
    FOR_EACH(mark, marks) {
        if (mark->stream == work.stream) {
            mark->position = MAX(mark->position, work.position);
            return;
        }
        spare = order_has_finished(order, *mark) ? mark : spare;
    }
    if (spare)
        *spare = work;
    else if (marks->count < MOST_MARKS)
        PUSH(marks, work);
    else
        order->is_incomplete = true;
}

static void add_marks(struct stream_order *order, mark_list *marks, const mark_list *others)
{
    for (size_t i = 0; marks != others && i < others->count; i++)
        if (!order_has_finished(order, others->items[i]))
            add_mark(order, marks, others->items[i]);
}

struct mark order_add_work(struct stream_order *order, uint64_t device, uint64_t handle, uint64_t position)
{
    struct mark work = {order_stream(order, device, handle), position};
    order->devices |= UINT64_C(1) << (order->latest_device = work.stream->device = device % TRACE_MAX_DEVICES);
    add_mark(order, &work.stream->after, work);
    return work;
}

void order_record_event(struct stream_order *order, uint64_t event, const struct stream *stream)
{
    mark_list *marks = &TABLE_ENSURE(order->events, event)->after;
    marks->count = 0;
    add_marks(order, marks, &stream->after);
}

void order_wait_for_event(struct stream_order *order, uint64_t event, struct stream *stream)
{
    add_marks(order, &stream->after, &TABLE_ENSURE(order->events, event)->after);
}

void order_wait_for_stream(struct stream_order *order, const struct stream *earlier, struct stream *stream)
{
    add_marks(order, &stream->after, &earlier->after);
}

void order_finish_work(struct mark work)
{
    work.stream->done_at = MAX(work.stream->done_at, work.position);
}

static void finish_all(const mark_list *marks)
{
    FOR_EACH(mark, marks) {
        order_finish_work(*mark);
    }
}

void order_finish_event(struct stream_order *order, uint64_t event)
{
    finish_all(&TABLE_ENSURE(order->events, event)->after);
}

void order_finish_stream(struct stream_order *order, uint64_t device, uint64_t handle, uint64_t position)
{
    for (uint64_t left = device < ANY_DEVICE ? UINT64_C(1) << device : order->devices; left; left &= left - 1) {
        struct stream *stream = order_stream(order, __builtin_ctzll(left), handle);
        order_finish_work((struct mark){stream, position});
        finish_all(&stream->after);
    }
}

void order_finish_device(struct stream_order *order, uint64_t device, uint64_t position)
{
    order->all_done_at[MIN(device, ANY_DEVICE)] = position;
}

bool order_comes_before(const struct stream_order *order, struct mark work, const struct stream *stream)
{
    FOR_EACH(mark, &stream->after) {
        if (mark->stream == work.stream && mark->position >= work.position)
            return true;
    }
    return order_has_finished(order, work);
}

void order_release(struct stream_order *order)
{
    for (struct stream *stream = order->streams; stream; stream = stream->hh.next)
        RELEASE(&stream->after);
    for (struct ordered_event *event = order->events; event; event = event->hh.next)
        RELEASE(&event->after);
    HASH_CLEAR(hh, order->streams);
    HASH_CLEAR(hh, order->events);
}
