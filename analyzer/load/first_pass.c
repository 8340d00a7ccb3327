#include "first_pass.h"

#include "model/job/ranks.h"
#include "support/input_limits.h"
#include "thresholds.h"

static void note_activity(struct process *process, const struct frame *stack, enum activity activity, uint64_t detail)
{
    uint64_t position = process->ledger.now.position;
    process->used_device = true;
    if (stack->python_frame)
        process->has_python_stacks = true;
    if (activity != ACTIVITY_FREE)
        process->last_work = position;
    /* What Python frees as it shuts down has no Python frames. */
    if (activity != ACTIVITY_FREE || stack->python_frame || (stack->defined && !process->has_python_stacks))
        process->last_event = position;
    if (UNLIKELY(stack->routines & routines_that(ROLE_SHUTS_DOWN)))
        process->is_shutting_down = true;
    else if (activity != ACTIVITY_FREE)
        process->is_shutting_down = false;
    steps_learn(&process->steps, stack, activity, detail);
}

static void note_tensor(struct process *process, uint32_t site_id, enum activity activity)
{
    const struct request *site = site_of(&process->symbols, site_id);
    if (activity == ACTIVITY_ALLOCATE)
        process->has_tensors = process->steps.sees_tensors = true;
    note_activity(process, site->frame, activity, site->size);
}

static void note_communicator(struct process *process, uint64_t identity, uint64_t rank, uint64_t size)
{
    process->nccl.is_used = true;
    if (size <= 1)
        return;
    PUSH(&process->nccl.identities, identity);
    PUSH(&process->nccl.memberships, (struct membership){identity, rank & INT32_MAX, size & INT32_MAX});
}

static void note_kernel(struct process *process, uint32_t name)
{
    number_list *names = &process->kernel_names;
    if (names->count && names->count == names->capacity) {
        make_set(names);
        if (2 * names->count > names->capacity)
            vector_grow(&names->items, &names->capacity, 0, sizeof *names->items);
    }
    PUSH(names, name);
}

static void note_interrupt(struct process *process, uint64_t time)
{
    process->last_interrupt = MAX(time, 1);
    process->interrupted_at = process->interrupted_at ?: process->last_interrupt;
}

/* A notebook, or a job that takes the signal as an order to save, goes on afterwards. */
static void note_going_on(struct process *process, uint64_t time)
{
    if (UNLIKELY(process->interrupted_at) && time > process->interrupted_at + LEAST_STALL)
        process->interrupted_at = time > process->last_interrupt + LEAST_STALL ? 0 : process->last_interrupt;
}

static void note_record(struct process *process, const struct record *record)
{
    struct symbols *symbols = &process->symbols;
    steps_learn_ranges(&process->steps, symbols, record);
    switch (record->tag) {
    case TAG_thread:
        steps_switch_thread(&process->steps, record->thread.id);
        return;
    case TAG_first_torch_stream:
        process->first_torch_stream = record->first_torch_stream.torch_stream;
        return;
    case TAG_property:
        if (process->properties.count == MOST_PROPERTIES)
            refuse_beyond_limit(process->trace.name, MOST_PROPERTIES, "properties");
        PUSH(&process->properties,
             (struct property){string_of(symbols, record->property.key), string_of(symbols, record->property.value)});
        return;
    case TAG_loss:
        process->loss = process->loss ? process->loss : string_of(symbols, record->loss.reason);
        return;
    case TAG_call_failed:
        process->failed_call = string_of(symbols, record->call_failed.call);
        process->failed_result = record->call_failed.result;
        break;
    case TAG_tensor_alloc:
        note_tensor(process, record->tensor_alloc.site, ACTIVITY_ALLOCATE);
        break;
    case TAG_tensor_free:
        note_tensor(process, record->tensor_free.site, ACTIVITY_FREE);
        break;
    case TAG_allocate:
        note_activity(process, frame_of(symbols, record->allocate.stack), ACTIVITY_ALLOCATE, 0);
        break;
    case TAG_release:
        note_activity(process, frame_of(symbols, record->release.stack), ACTIVITY_FREE, 0);
        break;
    case TAG_capture_end:
        process->steps.open_captures -= process->steps.open_captures > 0;
        break;
    case TAG_host_wait:
        steps_note_wait(&process->steps, frame_of(symbols, record->host_wait.stack));
        break;
    case TAG_capture_begin:
        process->steps.open_captures++;
        note_activity(process, frame_of(symbols, record->capture_begin.stack), ACTIVITY_CAPTURE, 0);
        break;
    case TAG_instantiate:
        note_activity(process, frame_of(symbols, record->instantiate.stack), ACTIVITY_CAPTURE, 0);
        break;
    case TAG_kernel:
        return note_kernel(process, record->kernel.name);
    case TAG_eager_name:
        return note_kernel(process, record->eager_name.name);
    case TAG_interrupt:
        return note_interrupt(process, record->time);
    case TAG_launch:
        note_going_on(process, record->time);
        note_activity(process, frame_of(symbols, record->launch.stack), ACTIVITY_LAUNCH, record->launch.recording);
        break;
    case TAG_join_begin:
        process->used_device = true;
        note_communicator(process, record->join_begin.identity, record->join_begin.rank, record->join_begin.size);
        break;
    case TAG_communicator:
        note_communicator(process, record->communicator.identity, record->communicator.rank, record->communicator.size);
        break;
    case TAG_eager_kernels:
        steps_learn_kernels(&process->steps, record->eager_kernels.count);
        process->used_device = true;
        break;
    case TAG_collective:
        note_going_on(process, record->time);
        process->used_device = true;
        break;
    case TAG_allocation_failed:
        process->used_device = true;
        break;
    case TAG_node_update:
    case TAG_node_enabled:
        process->address_checks.by_node = true;
        break;
    case TAG_wait_begin:
        process->is_shutting_down |=
            (frame_of(symbols, record->wait_begin.stack)->routines & routines_that(ROLE_SHUTS_DOWN)) != 0;
        break;
    case TAG_wait_end:
    case TAG_group:
    case TAG_update:
    case TAG_executable_destroy:
    case TAG_graph_destroy:
        break;
    default:
        symbols_define(symbols, record);
        return;
    }
    process->events++;
}

static CALLEES_INLINED NOT_INLINED void note_tensors(struct process *process, struct cursor *cursor)
{
    struct tensor_event events[TENSOR_RUN_LENGTH];
    for (size_t count; (count = cursor_next_tensors(cursor, events, COUNT_OF(events)));) {
        process->duration = MAX(process->duration, events[count - 1].time);
        process->events += count;
        for (const struct tensor_event *event = events; event < events + count; event++) {
            process->ledger.now.position++;
            if (event->is_free)
                note_tensor(process, event->site, ACTIVITY_FREE);
            else
                note_tensor(process, event->site, ACTIVITY_ALLOCATE);
        }
    }
}

static void note_records(struct process *process, struct cursor *cursor)
{
    for (struct record record; cursor_next(cursor, &record); note_tensors(process, cursor)) {
        process->ledger.now.position++;
        process->duration = MAX(process->duration, record.time);
        note_record(process, &record);
    }
}

void load_first_pass(struct process *process)
{
    process->symbols = symbols_for(&process->trace);
    struct cursor cursor = cursor_open(&process->trace);
    note_records(process, &cursor);
    cursor_close(&cursor);
    process->duration = MAX(process->duration, process->trace.header.end_us);
    take_launchers_rank(process);
    process->lacks_python_stacks = !strcmp(process_property(process, "python.stacks") ?: "", "no");
    process->is_worker = process->symbols.routines & routines_that(ROLE_BEGINS_PROCESS);
    process->steps.routines = process->symbols.routines;
    steps_finish_learning(&process->steps);
}
