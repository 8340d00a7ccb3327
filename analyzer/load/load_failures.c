/* Follows failed calls and stray work into the process's failures. */
#include "handlers.h"

#include "model/code/demangle.h"

/* Findings fold repeats, and a loop that breaks a capture at every step must not fill the memory. */
enum { MOST_KEPT = 10000, MOST_FORKS = 64 };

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

/* Traces of earlier releases tell neither of a forked stream's work nor of its joining. */
static void find_unjoined(struct loader *loader, const struct capture *capture, struct broken_capture *broken)
{
    const struct stream *origin = order_stream(&loader->order_in_captures, 0, capture->stream);
    FOR_EACH(fork, &capture->forks) {
        if (!broken->fork_is_known && !order_comes_before(&loader->order_in_captures, fork->latest, origin)) {
            broken->fork = fork->site;
            broken->forked_work = fork->work;
            broken->fork_is_known = fork->work.stack;
        }
    }
}

static struct broken_capture as_broken(struct loader *loader, const struct capture *capture)
{
    struct broken_capture broken = {.began = {capture->stack, capture->context},
                                    .stray_work = capture->stray_work,
                                    .thread = capture->thread,
                                    .first = capture->first_failure};
    find_unjoined(loader, capture, &broken);
    return broken;
}

/* Only autograd's threads work for the line that another thread has got to. */
static struct site site_of_failure(const struct loader *loader, uint32_t stack)
{
    const struct frame *frame = frame_of(loader->symbols, stack);
    bool is_apart = frame->python_frame && !frame->in_backward && loader->thread != loader->context_thread;
    return is_apart ? (struct site){stack, 0} : loader_site(loader, stack);
}

/* A failure is laid to every open capture that it might have broken. Those that then end well are let off. */
static void on_call_failed(struct loader *loader, const struct record_call_failed *record)
{
    struct failed_call failure = {string_of(loader->symbols, record->call), record->result, loader->thread,
                                  site_of_failure(loader, record->stack),
                                  loader->process->garbage.collecting_thread == loader->thread};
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
    struct broken_capture broken = as_broken(loader, capture);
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
            add_broken(loader, as_broken(loader, *open));
    }
}

void load_note_stray_work(struct loader *loader, uint64_t capture_id, const char *what, uint32_t stack)
{
    struct capture *capture = TABLE_FIND(loader->captures.by_id, capture_id);
    if (capture && what && !capture->first_failure.call)
        capture->stray_work = loader_site(loader, stack);
    struct site began = capture ? (struct site){capture->stack, capture->context} : (struct site){0};
    struct failures *failures = &loader->process->failures;
    /* Cudagraph trees capture an empty graph on purpose, and choose their streams for themselves. */
    if (failures->stray_work.count < MOST_KEPT &&
        !(capture && frame_of(loader->symbols, capture->stack)->in_cudagraph_trees))
        PUSH(&failures->stray_work, (struct stray_work){loader_site(loader, stack), began, what, capture_id});
}

static struct fork *fork_of(struct loader *loader, uint64_t capture_id, uint64_t stream)
{
    struct capture *capture = TABLE_FIND(loader->captures.by_id, capture_id);
    if (!capture)
        return NULL;
    struct mark work = order_add_work(&loader->order_in_captures, 0, stream, loader->process->ledger.now.position);
    size_t at = 0;
    while (at < capture->forks.count && capture->forks.items[at].latest.stream != work.stream)
        at++;
    if (at == MOST_FORKS)
        return NULL;
    EXTEND(&capture->forks, at + 1);
    capture->forks.items[at].latest = work;
    return &capture->forks.items[at];
}

static void on_fault(struct loader *loader, const struct record_fault *record)
{
    struct process *process = loader->process;
    struct fault *fault = &process->failures.fault;
    if (fault->call.call)
        return;
    fault->call = (struct failed_call){string_of(loader->symbols, record->call), record->result, loader->thread,
                                       loader_site(loader, record->stack), false};
    fault->description = string_of(loader->symbols, record->name);
    fault->log = string_of(loader->symbols, record->log);
    fault->position = process->ledger.now.position;
    fault->step = process->steps.step;
    FOR_EACH(entry, &process->history.recordings) {
        if (!load_has_finished(loader, (*entry)->device, (*entry)->last_launch.stream, (*entry)->last_launch.position))
            PUSH(&fault->unfinished, *entry);
    }
}

bool load_failure_record(struct loader *loader, const struct record *record)
{
    struct failures *failures = &loader->process->failures;
    struct fork *fork;
    switch (record->tag) {
    case TAG_call_failed:
        on_call_failed(loader, &record->call_failed);
        return true;
    case TAG_capture_fork:
        if ((fork = fork_of(loader, record->capture_fork.capture, record->capture_fork.stream)))
            fork->site = loader_site(loader, record->capture_fork.stack);
        return true;
    case TAG_forked_work:
        if ((fork = fork_of(loader, record->forked_work.capture, record->forked_work.stream)))
            fork->work = loader_site(loader, record->forked_work.stack);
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
