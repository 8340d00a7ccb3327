#include "subjects.h"

#include "base/hot_path.h"
#include "device/device_memory.h"
#include "graphs/graphs.h"
#include "kernels/eager.h"
#include "kernels/eager_names.h"
#include "memory/holdings.h"
#include "memory/memory.h"
#include "memory/tensors.h"
#include "missed_calls.h"
#include "names/asking.h"
#include "nccl/call_counts.h"
#include "nvtx/ranges.h"
#include "process/interrupts.h"
#include "process/process_info.h"
#include "stack/stacks.h"

/* In the order of their records: a reader needs the segments before the tensors that lie in them. */
static const struct subject {
    void (*restate)(void), (*flush)(void), (*write_news)(void);
} subjects[] = {
    {.restate = stacks_begin_epoch},
    {.restate = holdings_begin_count},
    {.restate = memory_restate},
    {.restate = tensors_restate},
    {.restate = graphs_restate},
    {.restate = nccl_restate},
    {.restate = ranges_restate},
    {.restate = device_memory_restate},
    {.flush = eager_flush},
    {.flush = eager_names_write},
    {.flush = describe_family_changes},
    {.restate = holdings_end_count, .flush = holdings_write},
    {.write_news = interrupts_write},
    {.write_news = describe_full_tables},
    {.write_news = missed_calls_write_unknown_forms},
};

static void restate_all(void)
{
    for (const struct subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++)
        if (subject->restate)
            subject->restate();
}

static void flush_all(void)
{
    for (const struct subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++)
        if (subject->flush)
            subject->flush();
}

static void write_all_news(void)
{
    for (const struct subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++)
        if (subject->write_news)
            subject->write_news();
}

static inline void expect_event(const struct queued_event *event)
{
    if (event->tag != TAG_launch)
        tensors_expect_event(event);
}

static inline void write_event(const struct queued_event *event)
{
    if (event->tag == TAG_launch)
        graphs_write_launch(event);
    else
        tensors_write_event(event);
}

static CALLEES_INLINED void write_queued(enum queue_wait timeout)
{
    queue_write(timeout, expect_event, write_event);
    names_note_work(0);
}

const struct recorder_callbacks subject_callbacks = {write_queued,   restate_all,          flush_all,
                                                     write_all_news, names_note_heartbeat, describe_process};
