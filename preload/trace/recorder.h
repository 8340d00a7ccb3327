/* The lock that gives the trace's records one order, and the trace's life from its creation to the process's exit. */
#pragma once

#include "queue.h"
#include "state.h"

/* What the recorder needs of the layers above it. It calls them with its lock held. */
struct recorder_callbacks {
    void (*write_queued)(enum queue_wait timeout);
    void (*restate)(void); /* writes what is alive, at the start of an epoch */
    void (*flush)(void);   /* writes what was only counted, at its end */
    void (*write_news)(void);
    void (*note_heartbeat)(void); /* without the lock */
    void (*describe)(void);       /* writes who the process is, once */
};

/* Returns true in the one thread that created the trace. */
bool recorder_open(const struct recorder_callbacks *callbacks);
void recorder_close(int exit_status);
/* After a fork. CUDA cannot be used in the child of a process that has used it, so that has nothing to record. */
void recorder_leave_to_parent(void);

/* Takes the lock, writes what is queued, and stamps the records that follow with the time and the thread. False: do not
 * record. */
bool recorder_enter(void);
void recorder_leave(void);

/* Call these without the lock, and between them only fill in the event: its tag, device, stack and union. The first
 * gives a place in the queue, or else `spare`, which is then written at once by `write`. */
static inline struct queued_event *recorder_begin_event(struct queued_event *spare)
{
    return queue_take_place() ?: spare;
}
void recorder_end_event(struct queued_event *event, const struct queued_event *spare, queue_visitor *write);

/* Makes sure that what was recorded is in the file, as it always is unless the trace is buffered or there is news. */
void recorder_flush(void);
void recorder_note_heartbeat(void);
/* Notes, and says once, that something is hidden from the shim. The reason is copied. */
void recorder_note_loss(const char *reason);
