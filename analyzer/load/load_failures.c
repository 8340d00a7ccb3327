/* Follows failed calls and stray work into the process's failures. */
#include "handlers.h"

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

static void add_broken(struct loader *loader, struct broken_capture broken)
{
    broken.step = loader->process->steps.step;
    if (loader->process->failures.broken_captures.count < MOST_KEPT)
        PUSH(&loader->process->failures.broken_captures, broken);
}

static struct broken_capture as_broken(const struct capture *capture)
{
    return (struct broken_capture){.began = {capture->stack, capture->context},
                                   .last_fork = capture->last_fork,
                                   .thread = capture->thread,
                                   .first = capture->first_failure};
}

/* A failure is laid to every open capture that it might have broken. Those that then end well are let off. */
static void on_call_failed(struct loader *loader, const struct record_call_failed *record)
{
    struct failed_call failure = {string_of(loader->symbols, record->call), record->result, loader->thread,
                                  loader_site(loader, record->stack)};
    if (!is_capture_error(failure.result))
        return;
    struct failures *failures = &loader->process->failures;
    struct broken_capture *just_ended = failures->broken_captures.count ? &LAST(&failures->broken_captures) : NULL;
    if (starts_with(failure.call, "cuStreamEndCapture") && loader->ended_badly_on == loader->thread) {
        loader->ended_badly_on = 0;
        if (just_ended && !just_ended->first.call)
            just_ended->first = failure;
    } else if (starts_with(failure.call, "cuStreamBeginCapture")) {
        add_broken(loader,
                   (struct broken_capture){failure.site, .thread = loader->thread, .ended = true, .first = failure});
    } else {
        FOR_EACH(open, &loader->captures.open) {
            if (!(*open)->first_failure.call)
                (*open)->first_failure = failure;
        }
    }
}

void load_note_capture_end(struct loader *loader, const struct record_capture_end *record)
{
    const struct capture *capture = TABLE_FIND(loader->captures.by_id, record->capture);
    if (!capture || !is_capture_error(record->result))
        return;
    struct broken_capture broken = as_broken(capture);
    broken.ended = true;
    if (record->result != ERROR_INVALIDATED)
        broken.first = (struct failed_call){0}; /* the end itself is what failed, and its record comes next */
    add_broken(loader, broken);
    loader->ended_badly_on = loader->thread;
}

/* A capture that was open when the job was killed, or died of something else, was not the trouble. */
void load_note_open_captures(struct loader *loader)
{
    const struct process *process = loader->process;
    bool ended_well = process->trace.header.ending == ENDING_EXIT && !process_died(process) && !process->trace.damage &&
                      !process->trace.header.stop_errno;
    FOR_EACH(open, &loader->captures.open) {
        if ((*open)->first_failure.call || ended_well)
            add_broken(loader, as_broken(*open));
    }
}

void load_note_stray_work(struct loader *loader, uint64_t capture_id, const char *what, uint32_t stack)
{
    const struct capture *capture = TABLE_FIND(loader->captures.by_id, capture_id);
    struct site began = capture ? (struct site){capture->stack, capture->context} : (struct site){0};
    struct failures *failures = &loader->process->failures;
    /* Cudagraph trees capture an empty graph on purpose, and choose their streams for themselves. */
    if (failures->stray_work.count < MOST_KEPT &&
        !(capture && frame_of(loader->symbols, capture->stack)->in_cudagraph_trees))
        PUSH(&failures->stray_work, (struct stray_work){loader_site(loader, stack), began, what, capture_id});
}

enum { ANY_DEVICE = TRACE_MAX_DEVICES, LAST_DEFAULT_STREAM = 2 };
#define ANY_STREAM UINT64_MAX

static void note_done(struct loader *loader, uint64_t device, uint64_t handle, uint64_t position)
{
    struct stream *stream = TABLE_ENSURE(loader->streams, mix(mix(0, device), handle));
    stream->done_at = MAX(stream->done_at, position);
}

/* Each device has default streams of its own, under the same handles. */
void load_note_done(struct loader *loader, uint64_t device, uint64_t handle, uint64_t position)
{
    note_done(loader, handle <= LAST_DEFAULT_STREAM ? device : ANY_DEVICE, handle, position);
}

uint64_t load_done_at(const struct loader *loader, uint64_t device, uint64_t handle)
{
    uint64_t done_at = 0;
    for (int any = 0; any < 4; any++) {
        const struct stream *stream =
            TABLE_FIND(loader->streams, mix(mix(0, any & 1 ? ANY_DEVICE : device), any & 2 ? ANY_STREAM : handle));
        done_at = MAX(done_at, stream ? stream->done_at : 0);
    }
    return done_at;
}

static void on_wait(struct loader *loader, uint64_t device, bool whole_context, uint64_t handle)
{
    note_done(loader, device, whole_context ? ANY_STREAM : handle, loader->process->ledger.now.position);
}

static void on_fault(struct loader *loader, const struct record_fault *record)
{
    struct process *process = loader->process;
    struct fault *fault = &process->failures.fault;
    if (fault->call.call)
        return;
    fault->call = (struct failed_call){string_of(loader->symbols, record->call), record->result, loader->thread,
                                       loader_site(loader, record->stack)};
    fault->description = string_of(loader->symbols, record->name);
    fault->log = string_of(loader->symbols, record->log);
    fault->position = process->ledger.now.position;
    fault->step = process->steps.step;
    FOR_EACH(entry, &process->history.recordings) {
        if ((*entry)->last_launch.position > load_done_at(loader, (*entry)->device, (*entry)->last_launch.stream))
            PUSH(&fault->unfinished, *entry);
    }
}

bool load_failure_record(struct loader *loader, const struct record *record)
{
    struct failures *failures = &loader->process->failures;
    struct capture *capture;
    switch (record->tag) {
    case TAG_call_failed:
        on_call_failed(loader, &record->call_failed);
        return true;
    case TAG_capture_fork:
        if ((capture = TABLE_FIND(loader->captures.by_id, record->capture_fork.capture)))
            capture->last_fork = loader_site(loader, record->capture_fork.stack);
        return true;
    case TAG_uncaptured_work:
        load_note_stray_work(loader, record->uncaptured_work.capture,
                             shorten_name(string_of(loader->symbols, record->uncaptured_work.what)),
                             record->uncaptured_work.stack);
        return true;
    case TAG_pageable_copy:
        if (failures->pageable_copies.count < MOST_KEPT)
            PUSH(&failures->pageable_copies,
                 (struct pageable_copy){loader_site(loader, record->pageable_copy.stack), record->pageable_copy.bytes,
                                        record->pageable_copy.is_source});
        return true;
    case TAG_synchronized:
        on_wait(loader, ANY_DEVICE, record->synchronized.whole_context, record->synchronized.stream);
        return true;
    case TAG_synchronized_on:
        on_wait(loader, record->synchronized_on.device, record->synchronized_on.whole_context,
                record->synchronized_on.stream);
        return true;
    case TAG_recent_kernel:
        if (!failures->fault.call.call)
            PUSH(&failures->fault.recent_kernels, shorten_name(string_of(loader->symbols, record->recent_kernel.name)));
        return true;
    case TAG_fault:
        on_fault(loader, &record->fault);
        return true;
    default:
        return false;
    }
}

void load_release_streams(struct loader *loader)
{
    HASH_CLEAR(hh, loader->streams);
}
