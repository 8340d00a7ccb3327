#include "digest.h"

#include "encoder.h"

/* In eighths of the digest's room: graphs are kept whole up to the first, and as one record each up to the second. The
 * rest is for what the latest epochs cannot be read without. */
enum { EIGHTHS_FOR_CONTENTS = 3, EIGHTHS_FOR_RECORDINGS = 7 };
/* What each stack holds gives way to recordings. */
enum { EIGHTHS_FOR_HOLDINGS = 6 };
/* Figures are kept of every epoch at first, and then ever more rarely. */
enum { EPOCHS_PER_LONGER_GAP = 256 };
enum { CAPTURES_REMEMBERED = 64 };

static struct capture {
    uint64_t id, began, microseconds;
    uint32_t stack;
} captures[CAPTURES_REMEMBERED];

static unsigned omitted, next_capture;
static uint32_t marked_epoch, next_figures;
static bool wants_figures, wants_holdings;

static bool has_used(unsigned eighths)
{
    const struct stream *stream = &trace.digest;
    uint64_t used = (uint64_t)stream->chunks * TRACE_CHUNK_SIZE - (stream->limit - stream->cursor);
    return 8 * used >= (uint64_t)eighths * (trace.most_slots / DIGEST_SHARE) * TRACE_CHUNK_SIZE;
}

/* A reader leaves the digest at the first epoch that it has whole, so each record follows its epoch's mark. */
static void keep(enum record_tag tag, const void *record)
{
    uint32_t epoch = trace.main.epoch;
    if (marked_epoch != epoch)
        encode_in_digest(TAG_epoch_begin, &(struct record_epoch_begin){marked_epoch = epoch});
    encode_in_digest(tag, record);
}

static bool omits(enum omission what)
{
    return omitted & 1u << what;
}

static void omit(enum omission what)
{
    if (!omits(what))
        keep(TAG_omission, &(struct record_omission){what});
    omitted |= 1u << what;
}

/* Only between one graph and the next, so that none is kept in part. */
static void review_room(void)
{
    if (has_used(EIGHTHS_FOR_CONTENTS))
        omit(OMITS_CONTENTS);
    if (has_used(EIGHTHS_FOR_RECORDINGS))
        omit(OMITS_RECORDINGS);
}

static struct capture *capture_with_id(uint64_t id)
{
    for (size_t i = 0; id && i < COUNT_OF(captures); i++)
        if (captures[i].id == id)
            return &captures[i];
    return NULL;
}

static void keep_progress(void)
{
    struct record_progress progress = recorder_progress();
    keep(TAG_progress, &progress);
}

static void keep_recording(struct record_instantiate record)
{
    struct capture *capture = capture_with_id(record.capture);
    if (omits(OMITS_CONTENTS)) {
        record.stack = capture ? capture->stack : record.stack;
        record.microseconds += capture ? capture->microseconds : 0;
        record.capture = record.body = 0;
    }
    if (capture)
        capture->id = 0;
    if (omits(OMITS_RECORDINGS))
        return;
    keep_progress();
    keep(TAG_instantiate, &record);
}

static void follow_capture(enum record_tag tag, const void *record)
{
    if (tag == TAG_capture_begin) {
        const struct record_capture_begin *begin = record;
        captures[next_capture++ % CAPTURES_REMEMBERED] =
            (struct capture){begin->capture, recorder_now(), 0, begin->stack};
        return;
    }
    struct capture *capture = capture_with_id(((const struct record_capture_end *)record)->capture);
    if (capture)
        capture->microseconds = recorder_now() - capture->began;
}

static void keep_unless(bool is_left_out, enum omission what, enum record_tag tag, const void *record)
{
    if (is_left_out)
        omit(what);
    else
        keep(tag, record);
}

void digest_offer(enum record_tag tag, const void *record)
{
    switch (tag) {
    case TAG_property:
    case TAG_loss:
    case TAG_test_name:
    case TAG_kernel:
    case TAG_kernel_parameter:
    case TAG_gpu_timing:
    case TAG_fault:
    case TAG_interrupt:
    case TAG_graph_skip:
    case TAG_join_begin:
    case TAG_communicator:
    case TAG_communicator_alias:
        return keep(tag, record);
    case TAG_capture_begin:
    case TAG_capture_end:
        follow_capture(tag, record);
        return keep_unless(omits(OMITS_CONTENTS), OMITS_CONTENTS, tag, record);
    case TAG_capture_fork:
    case TAG_capture_size:
    case TAG_body:
    case TAG_node:
    case TAG_node_scalar:
    case TAG_node_address:
    case TAG_node_operand:
    case TAG_child_capture:
    case TAG_node_origin:
        return keep_unless(omits(OMITS_CONTENTS), OMITS_CONTENTS, tag, record);
    case TAG_graph_destroy:
    case TAG_update:
    case TAG_node_update:
        keep_unless(omits(OMITS_CONTENTS), OMITS_CONTENTS, tag, record);
        return review_room();
    case TAG_instantiate:
        keep_recording(*(const struct record_instantiate *)record);
        return review_room();
    case TAG_executable_destroy:
        return keep_unless(omits(OMITS_RECORDINGS), OMITS_RECORDINGS, tag, record);
    case TAG_collective:
        if (((const struct record_collective *)record)->capture)
            keep_unless(omits(OMITS_CONTENTS), OMITS_CAPTURED_CALLS, tag, record);
        return;
    case TAG_call_failed:
    case TAG_pageable_copy:
    case TAG_uncaptured_work:
    case TAG_compilation:
        return keep_unless(has_used(EIGHTHS_FOR_CONTENTS), OMITS_FAILURES, tag, record);
    case TAG_allocation_failed:
    case TAG_tensor_out_of_memory:
        return omit(OMITS_OUT_OF_MEMORY);
    case TAG_progress:
    case TAG_tensor_totals:
    case TAG_device_memory:
        return wants_figures ? keep(tag, record) : (void)0;
    default:
        return;
    }
}

void digest_begin_state(uint32_t epoch)
{
    if ((wants_figures = epoch >= next_figures && !omits(OMITS_RECORDINGS)))
        next_figures = epoch + 1 + epoch / EPOCHS_PER_LONGER_GAP;
    wants_holdings = wants_figures;
}

bool digest_begin_holdings(void)
{
    if (!wants_holdings || !trace.head_is_closed || !recorder_is_on() || has_used(EIGHTHS_FOR_HOLDINGS))
        return false;
    keep_progress();
    return true;
}

void digest_keep(enum record_tag tag, const void *record)
{
    if (recorder_is_on())
        keep(tag, record);
}

void digest_end_state(void)
{
    if (trace.head_is_closed && has_used(EIGHTHS_FOR_RECORDINGS) && !omits(OMITS_RECORDINGS))
        review_room();
    wants_figures = false;
}

void digest_note_last_counts(const struct record_live_executable *live, uint64_t last_launch)
{
    if (!trace.head_is_closed || omits(OMITS_RECORDINGS))
        return;
    keep(TAG_live_executable, live);
    if (live->launches)
        keep(TAG_last_launch, &(struct record_last_launch){live->recording, last_launch});
}
