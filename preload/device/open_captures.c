#include "open_captures.h"

#include "base/containers.h"
#include "base/hot_path.h"
#include "lookup/streams.h"

struct member {
    uint64_t stream_key, capture;
};

unsigned open_capture_count HOT_DATA;

static LIST_OF(struct capture) captures; /* oldest first */
static LIST_OF(struct member) members;

struct capture *capture_with_id(uint64_t id)
{
    for (size_t i = 0; i < captures.count; i++)
        if (captures.items[i].id == id)
            return &captures.items[i];
    return NULL;
}

struct capture *capture_of_this_thread(void)
{
    for (size_t i = captures.count; i--;)
        if (captures.items[i].thread == &this_thread)
            return &captures.items[i];
    return NULL;
}

/* The latest entry wins, since a stream that is destroyed in a capture leaves its handle to another. */
uint64_t capture_joined_by(cu_handle stream)
{
    for (size_t i = members.count; i--;)
        if (members.items[i].stream_key == stream_key(stream))
            return members.items[i].capture;
    return 0;
}

void capture_forget(struct capture *capture)
{
    size_t kept = 0;
    for (size_t i = 0; i < members.count; i++)
        if (members.items[i].capture != capture->id)
            members.items[kept++] = members.items[i];
    members.count = kept;
    for (captures.count--; capture < captures.items + captures.count; capture++)
        capture[0] = capture[1];
    __atomic_store_n(&open_capture_count, captures.count, __ATOMIC_RELAXED);
}

bool capture_add_stream(uint64_t id, cu_handle stream)
{
    return LIST_APPEND(&members, ((struct member){stream_key(stream), id}));
}

void capture_add(struct capture capture, cu_handle stream)
{
    capture.origin_key = stream_key(stream);
    capture.thread = &this_thread;
    if (LIST_APPEND(&captures, capture) && capture_add_stream(capture.id, stream))
        __atomic_store_n(&open_capture_count, captures.count, __ATOMIC_RELAXED);
}
