/* Follows failed calls and stray work into the process's mishaps. */
#include "loader.h"

#include "model/code/demangle.h"

/* Findings fold repeats, and a loop that breaks a capture at every step must not fill the memory. */
enum { MOST_KEPT = 10000 };

struct stream {
    uint64_t key, done_at;
    UT_hash_handle hh;
};

static bool is_capture_error(uint64_t result)
{
    return result >= ERROR_UNSUPPORTED && result <= ERROR_WRONG_THREAD;
}

static void add_broken(struct replay *replay, struct broken_capture broken)
{
    broken.step = replay->process->steps.step;
    if (replay->process->mishaps.broken_captures.count < MOST_KEPT)
        PUSH(&replay->process->mishaps.broken_captures, broken);
}

static struct broken_capture as_broken(const struct capture *capture)
{
    return (struct broken_capture){.began = {capture->stack, capture->context},
                                   .last_fork = capture->last_fork,
                                   .thread = capture->thread,
                                   .first = capture->first_failure};
}

/* A failure is laid to every open capture that it might have broken. Those that then end well are let off. */
static void on_call_failed(struct replay *replay, const struct record_call_failed *record)
{
    struct failed_call failure = {string_of(replay->symbols, record->call), record->result, replay->thread,
                                  replay_site(replay, record->stack)};
    if (!is_capture_error(failure.result))
        return;
    struct mishaps *mishaps = &replay->process->mishaps;
    struct broken_capture *just_ended = mishaps->broken_captures.count ? &LAST(&mishaps->broken_captures) : NULL;
    if (starts_with(failure.call, "cuStreamEndCapture") && replay->ended_badly_on == replay->thread) {
        replay->ended_badly_on = 0;
        if (just_ended && !just_ended->first.call)
            just_ended->first = failure;
    } else if (starts_with(failure.call, "cuStreamBeginCapture")) {
        add_broken(replay,
                   (struct broken_capture){failure.site, .thread = replay->thread, .ended = true, .first = failure});
    } else {
        FOR_EACH(open, &replay->captures.open) {
            if (!(*open)->first_failure.call)
                (*open)->first_failure = failure;
        }
    }
}

void replay_note_capture_end(struct replay *replay, const struct record_capture_end *record)
{
    const struct capture *capture = TABLE_FIND(replay->captures.by_id, record->capture);
    if (!capture || !is_capture_error(record->result))
        return;
    struct broken_capture broken = as_broken(capture);
    broken.ended = true;
    if (record->result != ERROR_INVALIDATED)
        broken.first = (struct failed_call){0}; /* the end itself is what failed, and its record comes next */
    add_broken(replay, broken);
    replay->ended_badly_on = replay->thread;
}

/* A capture that was open when the job was killed, or died of something else, was not the trouble. */
void replay_note_open_captures(struct replay *replay)
{
    const struct process *process = replay->process;
    bool ended_well = process->trace.header.ending == ENDING_EXIT && !process_died(process) && !process->trace.damage &&
                      !process->trace.header.stop_errno;
    FOR_EACH(open, &replay->captures.open) {
        if ((*open)->first_failure.call || ended_well)
            add_broken(replay, as_broken(*open));
    }
}

void replay_note_stray_work(struct replay *replay, uint64_t capture_id, const char *what, uint32_t stack)
{
    const struct capture *capture = TABLE_FIND(replay->captures.by_id, capture_id);
    struct site began = capture ? (struct site){capture->stack, capture->context} : (struct site){0};
    struct mishaps *mishaps = &replay->process->mishaps;
    /* Cudagraph trees capture an empty graph on purpose, and choose their streams for themselves. */
    if (mishaps->stray_work.count < MOST_KEPT &&
        !(capture && frame_of(replay->symbols, capture->stack)->in_cudagraph_trees))
        PUSH(&mishaps->stray_work, (struct stray_work){replay_site(replay, stack), began, what, capture_id});
}

void replay_note_done(struct replay *replay, uint64_t handle, uint64_t position)
{
    struct stream *stream = TABLE_ENSURE(replay->streams, handle);
    stream->done_at = MAX(stream->done_at, position);
}

uint64_t replay_done_at(const struct replay *replay, uint64_t handle)
{
    const struct stream *stream = TABLE_FIND(replay->streams, handle);
    return MAX(replay->all_done_at, stream ? stream->done_at : 0);
}

static void on_fault(struct replay *replay, const struct record_fault *record)
{
    struct process *process = replay->process;
    struct fault *fault = &process->mishaps.fault;
    if (fault->call.call)
        return;
    fault->call = (struct failed_call){string_of(replay->symbols, record->call), record->result, replay->thread,
                                       replay_site(replay, record->stack)};
    fault->description = string_of(replay->symbols, record->name);
    fault->log = string_of(replay->symbols, record->log);
    fault->position = process->ledger.now.position;
    fault->step = process->steps.step;
    FOR_EACH(entry, &process->history.recordings) {
        if ((*entry)->last_launch.position > replay_done_at(replay, (*entry)->last_launch.stream))
            PUSH(&fault->unfinished, *entry);
    }
}

bool replay_mishap_record(struct replay *replay, const struct record *record)
{
    struct mishaps *mishaps = &replay->process->mishaps;
    struct capture *capture;
    switch (record->tag) {
    case TAG_call_failed:
        on_call_failed(replay, &record->call_failed);
        return true;
    case TAG_capture_fork:
        if ((capture = TABLE_FIND(replay->captures.by_id, record->capture_fork.capture)))
            capture->last_fork = replay_site(replay, record->capture_fork.stack);
        return true;
    case TAG_uncaptured_work:
        replay_note_stray_work(replay, record->uncaptured_work.capture,
                               shorten_name(string_of(replay->symbols, record->uncaptured_work.what)),
                               record->uncaptured_work.stack);
        return true;
    case TAG_pageable_copy:
        if (mishaps->pageable_copies.count < MOST_KEPT)
            PUSH(&mishaps->pageable_copies,
                 (struct pageable_copy){replay_site(replay, record->pageable_copy.stack), record->pageable_copy.bytes,
                                        record->pageable_copy.is_source});
        return true;
    case TAG_synchronized:
        *(record->synchronized.whole_context ? &replay->all_done_at
                                             : &TABLE_ENSURE(replay->streams, record->synchronized.stream)->done_at) =
            replay->process->ledger.now.position;
        return true;
    case TAG_recent_kernel:
        if (!mishaps->fault.call.call)
            PUSH(&mishaps->fault.recent_kernels, shorten_name(string_of(replay->symbols, record->recent_kernel.name)));
        return true;
    case TAG_fault:
        on_fault(replay, &record->fault);
        return true;
    default:
        return false;
    }
}

void replay_release_streams(struct replay *replay)
{
    HASH_CLEAR(hh, replay->streams);
}
