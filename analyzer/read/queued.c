#include "queued.h"

#include <unistd.h>

enum { FIRST_VERSION_WITH_QUEUE = 2 };

/* Without the very last records, there is no telling where the queue takes over from them. */
static const struct chunk *chunk_before_queue(const struct trace *trace)
{
    const struct trace_header *header = &trace->header;
    if (header->version < FIRST_VERSION_WITH_QUEUE || header->chunk_size < 2 * TRACE_QUEUE_BYTES ||
        header->stop_errno || trace->damage || !trace->chunks.count)
        return NULL;
    const struct chunk *last = &LAST(&trace->chunks);
    bool is_finished = header->ending == ENDING_EXIT && last->header.flags & CHUNK_SEALED;
    return is_finished || last->header.flags & CHUNK_OF_DIGEST ? NULL : last;
}

static bool read_queue(const struct trace *trace, int descriptor, struct queued_event *queue)
{
    return pread(descriptor, queue, TRACE_QUEUE_BYTES, trace->header.chunk_size - TRACE_QUEUE_BYTES) ==
           TRACE_QUEUE_BYTES;
}

/* A process that is busy may change the queue as it is read. Its trace is then taken to end a moment earlier. */
static bool stands_still(const struct trace *trace, int descriptor, const struct chunk *last,
                         const struct queued_event *queue)
{
    struct queued_event again[TRACE_QUEUE_LENGTH];
    struct chunk_header header;
    return read_queue(trace, descriptor, again) && !memcmp(again, queue, sizeof again) &&
           pread(descriptor, &header, sizeof header, last->offset - sizeof header) == sizeof header &&
           header.flags == last->header.flags && header.committed == last->header.committed &&
           !(header.flags & CHUNK_SEALED);
}

static bool is_known(const struct queued_event *event)
{
    return event->tag == TAG_tensor_alloc || event->tag == TAG_tensor_free || event->tag == TAG_launch;
}

/* A later shim may queue a record that it has added. */
static bool is_of_later_release(const struct trace *trace, const struct queued_event *event)
{
    return event->tag < TAGS && trace->layout->fields[event->tag] && !own_layout.fields[event->tag];
}

static bool is_well_formed(const struct queued_event *event)
{
    return is_known(event) && event->stack <= TRACE_MAX_ID && event->device < TRACE_MAX_DEVICES;
}

void queued_load(struct trace *trace, int descriptor)
{
    struct queued_event queue[TRACE_QUEUE_LENGTH];
    const struct chunk *last = chunk_before_queue(trace);
    if (!last || !read_queue(trace, descriptor, queue) ||
        (trace->running && !stands_still(trace, descriptor, last, queue)))
        return;
    for (uint32_t i = 0; i < TRACE_QUEUE_LENGTH; i++) {
        uint32_t ticket = last->header.tickets + i;
        const struct queued_event *event = &queue[ticket % TRACE_QUEUE_LENGTH];
        if ((int32_t)(event->ticket - (ticket + 1)) > 0) /* written on another host, and newer than the chunk */
            return RELEASE(&trace->queued);
        if (event->ticket != ticket + 1) /* never taken, or its call had not returned */
            continue;
        if (is_of_later_release(trace, event))
            continue;
        if (!is_well_formed(event)) {
            RELEASE(&trace->queued);
            return trace_note_damage(trace, "the trace is damaged: its queue holds a malformed event");
        }
        PUSH(&trace->queued, *event);
    }
}

enum part { PART_THREAD, PART_SITE, PART_EVENT, PART_TOTALS, PARTS };

/* Returns whether the event has a record of that part. */
static bool make_record(const struct trace *trace, uint32_t highest_site, size_t index, enum part part,
                        struct record *record)
{
    const struct queued_event *event = &trace->queued.items[index];
    uint32_t site = highest_site + 1 + index;
    if (part == PART_THREAD) {
        *record = (struct record){TAG_thread, .thread = {event->thread}};
        return !index || event[-1].thread != event->thread;
    }
    if (event->tag == TAG_launch) {
        *record = (struct record){TAG_launch, .launch = {event->launch.recording, event->launch.stream, event->stack}};
        return part == PART_EVENT;
    }
    if (part == PART_SITE)
        *record =
            (struct record){TAG_tensor_site, .tensor_site = {site, event->stack, event->tensor.size, event->device}};
    else if (part == PART_TOTALS)
        *record = (struct record){TAG_tensor_totals,
                                  .tensor_totals = {event->device, event->tensor.allocated, event->tensor.reserved}};
    else if (event->tag == TAG_tensor_alloc)
        *record = (struct record){TAG_tensor_alloc, .tensor_alloc = {site, event->tensor.address}};
    else
        *record = (struct record){TAG_tensor_free, .tensor_free = {site, event->tensor.address}};
    return true;
}

bool queued_next(const struct trace *trace, struct queue_position *position, uint64_t *time, struct record *record)
{
    while (position->next_part < PARTS * trace->queued.count) {
        size_t index = position->next_part / PARTS;
        if (!make_record(trace, position->highest_site, index, position->next_part++ % PARTS, record))
            continue;
        record->time = *time = MAX(*time, trace->queued.items[index].time);
        return true;
    }
    return false;
}
