/* Joins CUPTI's records to the launches that they time. */
#include "handlers.h"

static struct gpu_launch *pending_launch(struct gpu_time *gpu, uint64_t correlation)
{
    struct gpu_launch *launch = TABLE_FIND(gpu->pending, correlation);
    if (launch)
        return launch;
    if (!(launch = calloc(1, sizeof *launch)))
        fatal("out of memory");
    launch->key = correlation;
    TABLE_ADD(gpu->pending, launch);
    return launch;
}

static void forget(struct gpu_time *gpu, struct gpu_launch *launch)
{
    HASH_DEL(gpu->pending, launch);
    free(launch);
}

static void finish(struct loader *loader, struct gpu_launch *launch, struct record_gpu_run run)
{
    struct gpu_time *gpu = &loader->process->history.gpu;
    run.start = MIN(run.start, INT64_MAX);
    run.nanoseconds = MIN(run.nanoseconds, INT64_MAX);
    gpu->timed_launches++;
    gpu->nanoseconds += run.nanoseconds;
    launch->recording->timed_launches++;
    launch->recording->gpu_nanoseconds += run.nanoseconds;
    PUSH(&gpu->spans, (struct gpu_span){launch->recording->device, run.start, run.start + run.nanoseconds});
    order_finish_work(
        (struct mark){order_stream(&loader->order, launch->recording->device, launch->stream), launch->position});
    forget(gpu, launch);
}

static void on_gpu_launch(struct loader *loader, uint64_t correlation)
{
    struct gpu_time *gpu = &loader->process->history.gpu;
    struct recording *recording = gpu->last_launched;
    if (!recording)
        return;
    struct gpu_launch *launch = pending_launch(gpu, correlation);
    launch->recording = recording;
    launch->time = loader->time;
    launch->step = loader->process->steps.step;
    launch->position = recording->last_launch.position;
    launch->stream = recording->last_launch.stream;
    launch->stack = recording->last_launch.stack;
    if (launch->has_early_run)
        finish(loader, launch, launch->early_run);
}

static void on_gpu_run(struct loader *loader, const struct record_gpu_run *run)
{
    struct gpu_launch *launch = pending_launch(&loader->process->history.gpu, run->correlation);
    launch->early_run = *run;
    launch->has_early_run = true;
    if (launch->recording)
        finish(loader, launch, *run);
}

static void on_gpu_timing(struct loader *loader, const struct record_gpu_timing *record)
{
    struct gpu_time *gpu = &loader->process->history.gpu;
    gpu->was_on |= record->is_on != 0;
    *(record->is_on ? &gpu->began : &gpu->stopped) = loader->time;
    gpu->problem = record->is_on ? NULL : string_of(loader->symbols, record->problem);
}

bool load_gpu_record(struct loader *loader, const struct record *record)
{
    switch (record->tag) {
    case TAG_gpu_timing:
        on_gpu_timing(loader, &record->gpu_timing);
        return true;
    case TAG_gpu_launch:
        on_gpu_launch(loader, record->gpu_launch.correlation);
        return true;
    case TAG_gpu_run:
        on_gpu_run(loader, &record->gpu_run);
        return true;
    case TAG_gpu_unfinished:
        pending_launch(&loader->process->history.gpu, record->gpu_unfinished.correlation)->unfinished_at = loader->time;
        return true;
    default:
        return false;
    }
}

static int by_device_and_start(const void *a, const void *b)
{
    const struct gpu_span *left = a, *right = b;
    return ORDER(left->device, right->device) ?: ORDER(left->start, right->start);
}

static void merge_spans(struct gpu_time *gpu)
{
    SORT(&gpu->spans, by_device_and_start);
    size_t kept = 0;
    FOR_EACH(span, &gpu->spans) {
        struct gpu_span *last = kept ? &gpu->spans.items[kept - 1] : NULL;
        if (last && last->device == span->device && span->start <= last->end)
            last->end = MAX(last->end, span->end);
        else
            gpu->spans.items[kept++] = *span;
    }
    gpu->spans.count = kept;
}

/* The part of the window in which no graph ran. The spans must be merged. */
static uint64_t idle_within(const struct gpu_time *gpu, struct gpu_span window)
{
    size_t first = 0;
    for (size_t end = gpu->spans.count; first < end;) {
        size_t middle = (first + end) / 2;
        const struct gpu_span *span = &gpu->spans.items[middle];
        if (span->device < window.device || (span->device == window.device && span->end <= window.start))
            first = middle + 1;
        else
            end = middle;
    }
    uint64_t idle = window.end - window.start;
    for (size_t i = first; i < gpu->spans.count; i++) {
        const struct gpu_span *span = &gpu->spans.items[i];
        if (span->device != window.device || span->start >= window.end)
            break;
        idle -= MIN(span->end, window.end) - MAX(span->start, window.start);
    }
    return idle;
}

static void measure_idle_time(struct history *history)
{
    struct gpu_time *gpu = &history->gpu;
    uint64_t counted_until[TRACE_MAX_DEVICES] = {0}; /* threads may record at the same time */
    merge_spans(gpu);
    FOR_EACH(entry, &history->recordings) {
        struct recording *recording = *entry;
        uint64_t start = recording->stall > recording->cost ? recording->stall_began : recording->time;
        uint64_t end = MIN(start + recording->stall, gpu->stopped ?: INT64_MAX / 1000);
        start = MAX(MAX(start, gpu->began), counted_until[recording->device]);
        if (start >= end)
            continue;
        counted_until[recording->device] = end;
        recording->idle_nanoseconds = idle_within(gpu, (struct gpu_span){recording->device, start * 1000, end * 1000});
        gpu->idle_nanoseconds += recording->idle_nanoseconds;
    }
}

void load_finish_gpu(struct loader *loader)
{
    struct gpu_time *gpu = &loader->process->history.gpu;
    if (gpu->was_on)
        measure_idle_time(&loader->process->history);
    RELEASE(&gpu->spans);
    struct gpu_launch *launch = gpu->pending;
    HASH_CLEAR(hh, gpu->pending);
    for (struct gpu_launch *next; launch; launch = next) {
        next = launch->hh.next;
        if (launch->recording && launch->unfinished_at &&
            !load_has_finished(loader, launch->recording->device, launch->stream, launch->position))
            PUSH(&gpu->unfinished, *launch);
        free(launch);
    }
}
