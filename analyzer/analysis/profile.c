#include "profile.h"

#include "load/second_pass.h"
#include "model/nccl/nccl_names.h"
#include "thresholds.h"

/* The collectives of a capture, or of a recording. */
struct captured {
    uint64_t key;
    VECTOR(struct record_collective) calls;
    const struct captured *of_capture;
    UT_hash_handle hh;
};

struct communicator {
    uint64_t key, ranks;
    UT_hash_handle hh;
};

struct profiler {
    struct profile profile;
    const struct loader *loader;
    struct captured *captures, *recordings;
    struct communicator *communicators;
    uint64_t step, step_began;
    long sample; /* the current step's place in a series, or -1 */
    uint64_t step_of_last_count, batch_from, batch_to;
    bool in_batch, saw_names;
};

/* A run has many such entries, and a job many runs, so these are freed. */
#define USE(table, wanted) \
    ({ \
        __typeof__(table) use_ = TABLE_FIND(table, wanted); \
        if (!use_) { \
            if (!(use_ = calloc(1, sizeof *use_))) \
                fatal("out of memory"); \
            use_->key = (wanted); \
            TABLE_ADD(table, use_); \
        } \
        use_; \
    })
#define FREE_USES(table) \
    do { \
        __typeof__(table) use_ = (table), next_; \
        HASH_CLEAR(hh, table); \
        for (; use_; use_ = next_) { \
            next_ = use_->hh.next; \
            free(use_); \
        } \
    } while (0)

struct window steady_window(const struct process *process)
{
    uint64_t steps = process->steps.step;
    return steps < STEPS_FOR_A_WINDOW ? (struct window){0} : (struct window){steps / 2 + 1, steps - 1};
}

struct amount per_step(const struct profile *profile, const struct series *series)
{
    struct series copy = *series;
    return amount_of(copy.by_step, profile->steps_sampled);
}

struct amount launches_per_step(const struct profile *profile, const struct kernel_use *use)
{
    return amount_sum(per_step(profile, &use->in_graphs), batched_per_step(&use->outside, profile->window));
}

void series_add(struct series *sum, const struct series *series, uint64_t factor)
{
    for (size_t i = 0; i < STEPS_SAMPLED; i++)
        sum->by_step[i] += factor * series->by_step[i];
}

static struct kernel_use *use_of_kernel(struct profile *profile, const char *name, uint64_t name_hash)
{
    const struct kernel_identity *kernel = kernel_identity(name, name_hash);
    struct kernel_use *use = USE(profile->kernels, kernel->hash);
    use->kernel = kernel;
    profile->lacks_kernel_names |= !*name;
    return use;
}

static void enter_step(struct profiler *profiler, uint64_t step)
{
    struct profile *profile = &profiler->profile;
    struct window window = profile->window;
    if (window.last && profiler->step >= window.first && profiler->step <= window.last)
        PUSH(&profile->step_times, profiler->loader->time - profiler->step_began);
    profiler->step = step;
    profiler->step_began = profiler->loader->time;
    bool sampled = step <= window.last && window.last - step < profile->steps_sampled;
    profiler->sample = !window.last ? 0 : sampled ? (long)(window.last - step) : -1;
}

static void on_eager_name(struct profiler *profiler, const struct record_eager_name *record)
{
    if (!profiler->in_batch) {
        profiler->batch_from = profiler->batch_to;
        profiler->batch_to = profiler->step;
    }
    profiler->in_batch = profiler->saw_names = true;
    const char *name = string_of(profiler->loader->symbols, record->name);
    batched_add(&use_of_kernel(&profiler->profile, name, hash_string(name))->outside, profiler->profile.window,
                profiler->batch_from, profiler->batch_to, record->count);
}

static void on_eager_kernels(struct profiler *profiler, uint64_t count)
{
    batched_add(&profiler->profile.eager_kernels, profiler->profile.window, profiler->step_of_last_count,
                profiler->step, count);
    profiler->step_of_last_count = profiler->step;
    profiler->in_batch = false;
}

static void count_collective(struct profiler *profiler, const struct record_collective *record)
{
    const struct communicator *communicator = TABLE_FIND(profiler->communicators, record->communicator);
    const char *call = string_of(profiler->loader->symbols, record->call);
    uint64_t ranks = communicator ? communicator->ranks : 0;
    uint64_t key = mix(mix(mix(mix(hash_string(call), record->type), record->operation), record->count), ranks);
    struct collective_use *use = USE(profiler->profile.collectives, key);
    use->call = call;
    use->type = record->type;
    use->operation = record->operation;
    use->bytes = collective_bytes(record);
    use->ranks = ranks;
    use->calls.by_step[profiler->sample]++;
}

static void on_collective(struct profiler *profiler, const struct record_collective *record)
{
    struct captured *capture = record->capture ? USE(profiler->captures, record->capture) : NULL;
    if (capture)
        PUSH(&capture->calls, *record);
    else if (profiler->sample >= 0)
        count_collective(profiler, record);
}

static void take_capture(struct profiler *profiler, uint64_t recording, uint64_t capture_id)
{
    const struct captured *capture = TABLE_FIND(profiler->captures, capture_id);
    if (capture || TABLE_FIND(profiler->recordings, recording))
        USE(profiler->recordings, recording)->of_capture = capture;
}

static void on_launch(struct profiler *profiler, uint64_t id)
{
    struct profile *profile = &profiler->profile;
    const struct recording *recording = history_find(&profiler->loader->process->history, id);
    profile->launches.by_step[profiler->sample]++;
    if (recording && recording->current_body) {
        struct graph_use *use = USE(profile->graphs, (uintptr_t)recording->current_body);
        use->body = recording->current_body;
        use->recording = use->recording ? use->recording : recording;
        use->launches.by_step[profiler->sample]++;
    } else {
        profile->lacks_kernel_names = true;
    }
    const struct captured *captured = TABLE_FIND(profiler->recordings, id);
    for (size_t i = 0; captured && captured->of_capture && i < captured->of_capture->calls.count; i++)
        count_collective(profiler, &captured->of_capture->calls.items[i]);
}

static void on_allocation(struct profiler *profiler, uint32_t stack, uint64_t bytes)
{
    const struct loader *loader = profiler->loader;
    struct site site = loader_site(loader, stack);
    struct allocation_use *use = USE(profiler->profile.allocations, (uint64_t)site.stack << 32 | site.context);
    use->site = site;
    use->bytes.by_step[profiler->sample] += bytes;
    uint64_t *peak = &profiler->profile.peak_bytes.by_step[profiler->sample];
    *peak = MAX(*peak, loader->process->has_tensors ? loader->allocated_on_all : loader->held_on_all);
}

/* The segments of PyTorch's allocator are left out: its tensors stand for them. */
static bool is_buffer(const struct loader *loader, const struct record_allocate *record)
{
    bool is_segment = frame_of(loader->symbols, record->stack)->in_torch_allocator && loader->process->has_tensors;
    return record->kind == MEMORY_STREAM_ORDERED ||
           (!is_segment &&
            (record->kind == MEMORY_PLAIN || record->kind == MEMORY_MANAGED || record->kind == MEMORY_PHYSICAL));
}

static void note_pools(struct profiler *profiler)
{
    const struct ledger *ledger = &profiler->loader->process->ledger;
    uint64_t bytes = 0;
    FOR_EACH_DEVICE(device, ledger) {
        bytes += ledger_usage(ledger, device).parts[PART_GRAPH_POOLS];
    }
    profiler->profile.pool_bytes.by_step[profiler->sample] = bytes;
}

static void sample_record(struct profiler *profiler, const struct record *record)
{
    const struct request *site;
    switch (record->tag) {
    case TAG_launch:
        on_launch(profiler, record->launch.recording);
        return note_pools(profiler);
    case TAG_instantiate:
        profiler->profile.recordings.by_step[profiler->sample]++;
        return;
    case TAG_update:
    case TAG_node_update:
        profiler->profile.updates.by_step[profiler->sample]++;
        return;
    case TAG_tensor_alloc:
        site = site_of(profiler->loader->symbols, record->tensor_alloc.site);
        return on_allocation(profiler, site->stack, site->size);
    case TAG_allocate:
        if (is_buffer(profiler->loader, &record->allocate))
            on_allocation(profiler, record->allocate.stack, record->allocate.size);
        return;
    default:
        return;
    }
}

static void after_record(void *state, const struct loader *loader, const struct record *record)
{
    struct profiler *profiler = state;
    profiler->loader = loader;
    if (loader->process->steps.step != profiler->step)
        enter_step(profiler, loader->process->steps.step);
    if (profiler->sample >= 0)
        sample_record(profiler, record);
    switch (record->tag) {
    case TAG_eager_kernels:
        return on_eager_kernels(profiler, record->eager_kernels.count);
    case TAG_eager_name:
        return on_eager_name(profiler, &record->eager_name);
    case TAG_communicator:
        USE(profiler->communicators, record->communicator.handle)->ranks = record->communicator.size;
        return;
    case TAG_collective:
        return on_collective(profiler, &record->collective);
    case TAG_instantiate:
        return take_capture(profiler, record->instantiate.recording, record->instantiate.capture);
    case TAG_update:
        return take_capture(profiler, record->update.recording, record->update.capture);
    default:
        return;
    }
}

static void count_kernels_in_graphs(struct profile *profile)
{
    FOR_EACH_USE(graph, profile->graphs)
    {
        FOR_EACH(node, &graph->body->nodes) {
            if (node->kernel)
                series_add(&use_of_kernel(profile, node->kernel->name, node->kernel->name_hash)->in_graphs,
                           &graph->launches, 1);
        }
    }
}

struct profile profile_of(const struct process *process, struct window window)
{
    struct profiler profiler = {
        .profile = {.window = window, .steps_sampled = MIN(window.last - window.first + 1, STEPS_SAMPLED)},
        .sample = window.last ? -1 : 0};
    struct profile *profile = &profiler.profile;
    profile->process = process_watch(process, (struct watcher){.after = after_record, .state = &profiler});
    count_kernels_in_graphs(profile);
    profile->lacks_kernel_names |= !profiler.saw_names && batched_per_step(&profile->eager_kernels, window).low > 0;
    FOR_EACH_USE(capture, profiler.captures)
    {
        RELEASE(&capture->calls);
    }
    FREE_USES(profiler.captures);
    FREE_USES(profiler.recordings);
    FREE_USES(profiler.communicators);
    return *profile;
}

void profile_release(struct profile *profile)
{
    FREE_USES(profile->kernels);
    FREE_USES(profile->graphs);
    FREE_USES(profile->collectives);
    FREE_USES(profile->allocations);
    RELEASE(&profile->step_times);
}
