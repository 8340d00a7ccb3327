/* Follows what steps do again and again, and what the compiler says. */
#include "handlers.h"

/* As many compilations as the shim writes. */
enum { LOOK_BACK = 4096 };

static struct habit *note(struct loader *loader, enum habit_kind kind, uint32_t stack, uint64_t count)
{
    struct process *process = loader->process;
    if (process->steps.step < 2 || process->ledger.now.position > process->last_event)
        return NULL;
    return step_log_note(&process->step_log, kind, loader_site(loader, stack), process->steps.step, count);
}

/* The stream-ordered allocator's calls are meant to come at every step. */
static void note_driver_call(struct loader *loader, enum habit_kind kind, uint64_t memory_kind, uint32_t stack)
{
    if (memory_kind == MEMORY_PLAIN || memory_kind == MEMORY_MAPPING || memory_kind == MEMORY_PINNED_HOST)
        note(loader, kind, stack, 1);
}

static void on_eager_sample(struct loader *loader, const struct record_eager_sample *record)
{
    struct process *process = loader->process;
    struct habit *habit = note(loader, HABIT_EAGER_KERNELS, record->stack, record->weight);
    if (habit && 2 * process->kernels.eager > process->steps.work.kernels)
        habit->late_count += record->weight;
}

static void on_compilation(struct loader *loader, const struct record_compilation *record)
{
    const struct symbols *symbols = loader->symbols;
    uint64_t start = loader->process->trace.header.start_us;
    struct step_log *log = &loader->process->step_log;
    struct place function = {string_of(symbols, record->file), record->line, string_of(symbols, record->function)};
    for (size_t i = log->compilations.count; !*function.file && i && log->compilations.count - i < LOOK_BACK; i--)
        if (log->compilations.items[i - 1].frame == record->frame)
            function = log->compilations.items[i - 1].function;
    if (!*function.file)
        return;
    PUSH(&log->compilations,
         (struct compilation){function, string_of(symbols, record->guard), string_of(symbols, record->failure),
                              record->began - MIN(record->began, start), MIN(record->microseconds, UINT32_MAX),
                              record->frame});
}

void load_habit_record(struct loader *loader, const struct record *record)
{
    const struct symbols *symbols = loader->symbols;
    switch (record->tag) {
    case TAG_host_wait:
        if (!(frame_of(symbols, record->host_wait.stack)->routines & routines_that(ROLE_TIMES_FIRST_STEPS)))
            note(loader, HABIT_WAIT, record->host_wait.stack, 1);
        return steps_note_wait(&loader->process->steps, frame_of(symbols, record->host_wait.stack));
    case TAG_idle_sample:
        note(loader, HABIT_IDLE, record->idle_sample.stack, 1);
        return;
    case TAG_allocate:
        return note_driver_call(loader, HABIT_DRIVER_CALL, record->allocate.kind, record->allocate.stack);
    case TAG_release:
        return note_driver_call(loader, HABIT_DRIVER_RELEASE, record->release.kind, record->release.stack);
    case TAG_allocation_failed:
        note(loader, HABIT_DRIVER_REFUSAL, record->allocation_failed.stack, 1);
        return;
    case TAG_eager_sample:
        return on_eager_sample(loader, &record->eager_sample);
    case TAG_graph_skip:
        PUSH(&loader->process->step_log.skips,
             (struct graph_skip){string_of(symbols, record->graph_skip.reason),
                                 {string_of(symbols, record->graph_skip.file), record->graph_skip.line, ""},
                                 {record->graph_skip.stack, 0}});
        return;
    case TAG_compilation:
        return on_compilation(loader, &record->compilation);
    default:
        return;
    }
}
