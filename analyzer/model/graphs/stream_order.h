/* Which work is known to come before which: by streams, by events, and by the host's waits. Work is known by its
 * position in the trace. */
#pragma once

#include "support/table.h"
#include "trace_format.h"

enum { ANY_DEVICE = TRACE_MAX_DEVICES };

/* The latest work of each stream that something comes after. */
typedef VECTOR(struct mark {
    struct stream *stream;
    uint64_t position;
}) mark_list;

struct stream {
    uint64_t key, device, done_at;
    bool is_independent; /* no work on the legacy stream puts it in order unseen */
    mark_list after;
    UT_hash_handle hh;
};

struct stream_order {
    struct stream *streams;
    struct ordered_event *events;
    uint64_t all_done_at[ANY_DEVICE + 1];
    uint64_t devices, latest_device; /* of the work so far; a bit for each */
    bool is_incomplete;              /* too many streams had work under way at once */
};

/* `device` counts only for default streams, of which each device has its own. With ANY_DEVICE it is the latest's. */
struct stream *order_stream(struct stream_order *order, uint64_t device, uint64_t handle);
struct mark order_add_work(struct stream_order *order, uint64_t device, uint64_t handle, uint64_t position);
void order_record_event(struct stream_order *order, uint64_t event, const struct stream *stream);
void order_wait_for_event(struct stream_order *order, uint64_t event, struct stream *stream);
void order_wait_for_stream(struct stream_order *order, const struct stream *earlier, struct stream *stream);

/* The host knows that these have finished. `device` may be ANY_DEVICE. */
void order_finish_event(struct stream_order *order, uint64_t event);
void order_finish_stream(struct stream_order *order, uint64_t device, uint64_t handle, uint64_t position);
void order_finish_work(struct mark work);
void order_finish_device(struct stream_order *order, uint64_t device, uint64_t position);

bool order_has_finished(const struct stream_order *order, struct mark work);
/* Whether the work comes before all that the stream is given from now on. */
bool order_comes_before(const struct stream_order *order, struct mark work, const struct stream *stream);
void order_release(struct stream_order *order);
