/* Follows the shim's walks over Python's objects, and gives blocks their names. */
#include "handlers.h"

/* A walk comes soon after a recording, or not in time for its inputs. */
enum { RECORDINGS_NAMED_BY_A_WALK = 64 };
enum { MOST_CHANGED_NUMBERS = 1024 };

static void on_holder(struct loader *loader, const struct record_holder *record)
{
    struct names *names = &loader->process->names;
    struct path_history *path = TABLE_ENSURE(names->paths, (uint64_t)record->path << 32 | record->owner);
    struct tensor_name name = {path,
                               string_of(loader->symbols, record->container),
                               string_of(loader->symbols, record->module),
                               record->length,
                               MIN(record->graph_depth, UINT32_MAX),
                               record->type,
                               names->walks,
                               loader->process->steps.step,
                               MIN(record->role, TENSOR_OTHER),
                               parse_shape(record->shape),
                               record->limit};
    path->text = string_of(loader->symbols, record->path);
    path->owner = string_of(loader->symbols, record->owner);
    names->current = KEEP_COPY(name);
}

/* `block` is NULL for a tensor on the host. */
static void note_in_path(struct names *names, const struct block *block)
{
    const struct tensor_name *name = names->current;
    struct path_history *path = name->path;
    if (!path->latest || path->latest->walk != name->walk) {
        path->first_graph_size = path->first_graph_size ?: path->graph_size;
        path->tensors = path->graph_size = 0;
        path->order = ++names->order;
        if (names->reason == WALK_FOR_RECORDING && block && !block->of_graph && name->shape.is_known &&
            name->role == TENSOR_OTHER && name->length <= 1)
            names_note_input(path, name);
    }
    path->tensors++;
    path->graph_size += name->graph_depth;
    path->first_graph_step = path->first_graph_size ? path->first_graph_step : name->step;
    path->latest = name;
    path->latest_serial = block ? block->serial : 0;
    path->latest_stack = block ? block->stack : 0;
    path->latest_context = block ? block->context : 0;
}

static struct holding_paths *paths_of(struct holder *holder)
{
    return holder->paths = holder->paths ?: keep(sizeof *holder->paths);
}

/* Not of one of many models or optimizers, nor from a history that an optimizer keeps. */
static bool is_for_parameter(const struct tensor_name *name)
{
    if (name->role != TENSOR_GRADIENT && name->role != TENSOR_OPTIMIZER_STATE)
        return false;
    const char *path = name->path->text, *index = strchr(path, '['), *state = strstr(path, ".state[*]");
    return name->role == TENSOR_GRADIENT ? !index
                                         : state && index > state && !strstr(state + strlen(".state[*]"), "[*]");
}

/* Each model in a list has paths of its own, and so holds no more than the latest, which is in a variable. */
static bool holds_more(const struct holding_path *path, const struct holding_path *known)
{
    return path->bytes > known->bytes ||
           (path->bytes == known->bytes && known->name && known->name->role == TENSOR_PARAMETER &&
            strchr(path->name->path->text, '[') && !strchr(known->name->path->text, '['));
}

/* A walk gives all of one path's tensors in a row. Views of one block count once, and the largest
 * stands for all. */
static void note_in_holder(const struct tensor_name *name, const struct block *block)
{
    struct holding_paths *paths = paths_of(block->holder);
    struct holding_path *run = &paths->being_read;
    if (!run->name || run->name->path != name->path || run->name->walk != name->walk)
        *run = (struct holding_path){0};
    else if (block->name && block->name->path == name->path && block->name->walk == name->walk)
        return;
    if (!block->name || block->name->walk != name->walk) {
        paths->named_in_walk += block->size;
        paths->blocks_in_walk++;
    }
    paths->for_parameters_in_walk += is_for_parameter(name) ? block->size : 0;
    run->name = block->size >= run->largest_block ? name : run->name;
    run->largest_block = MAX(run->largest_block, block->size);
    run->bytes += block->size;
    run->blocks++;
    if (holds_more(run, &paths->best_of_walk))
        paths->best_of_walk = *run;
}

static bool is_more_telling(const struct tensor_name *name, const struct tensor_name *known)
{
    return !known || known->walk != name->walk || name->role < known->role;
}

/* Its block may be gone: cudagraph trees take the memory from a tensor, and leave it its address. */
static bool lies_in_pool(struct loader *loader, uint64_t address)
{
    const struct segment *segment = blocks_segment_at(&loader->blocks, address);
    return segment && segment->holding->pool;
}

static void on_held(struct loader *loader, uint64_t address)
{
    struct names *names = &loader->process->names;
    if (names->reason == WALK_FOR_EXIT && names->current && names->current->role == TENSOR_GRADIENT)
        names->ends_with_gradient_in_pool |= lies_in_pool(loader, address);
    struct block *block = (struct block *)blocks_starting_at(&loader->blocks, address);
    if (names->current && (block || names->current->graph_depth))
        note_in_path(names, block);
    if (!names->current || !block)
        return;
    rebound_note_tensor(&loader->process->rebound_inputs, names->current, block);
    if (block->holder)
        note_in_holder(names->current, block);
    if (is_more_telling(names->current, block->name))
        block->name = names->current;
    struct pool_block *output = block->in_pool ? pool_output_of(&loader->pool_outputs, block) : NULL;
    if (output)
        output->name = block->name;
    if (loader->inventory && loader->inventory->taken)
        inventory_name_late(loader->inventory, block);
}

static void on_held_often(struct loader *loader, const struct record_held_often *record)
{
    const struct tensor_name *name = loader->process->names.current;
    const struct block *block = blocks_tensor_at(&loader->blocks, record->address);
    if (!name || !block)
        return;
    const struct pool_block *output = pool_output_of(&loader->pool_outputs, block);
    const struct recording *writer = output ? output->maker : addresses_writer_of(block);
    if (writer && writer->launches)
        hazards_note_kept(&loader->process->host_hazards,
                          (struct kept_output){mix(name->path->key, block->serial),
                                               name,
                                               writer,
                                               {block->stack, block->context},
                                               {writer->last_launch.stack, writer->context},
                                               record->count,
                                               .launches = writer->launches});
}

/* Only the first change since each recording tells anything. */
static void on_number_changed(struct loader *loader, const struct record_number_changed *record)
{
    struct process *process = loader->process;
    uint64_t key = mix(mix(mix(mix(0, record->path), record->owner), record->name), record->recordings);
    if (HASH_COUNT(process->host_hazards.changed_numbers) == MOST_CHANGED_NUMBERS)
        return;
    struct changed_number *number = TABLE_ENSURE(process->host_hazards.changed_numbers, key);
    if (number->path)
        return;
    number->path = string_of(loader->symbols, record->path);
    number->owner = string_of(loader->symbols, record->owner);
    number->name = string_of(loader->symbols, record->name);
    number->record = *record;
    number->position = process->ledger.now.position;
    number->step = process->steps.step;
}

static void name_moved_inputs(struct loader *loader)
{
    const struct history *history = &loader->process->history;
    size_t count = history->recordings.count;
    for (size_t i = count - MIN(count, RECORDINGS_NAMED_BY_A_WALK); i < count; i++) {
        FOR_EACH(moved, &history->recordings.items[i]->moved) {
            const struct block *block = moved->name ? NULL : blocks_starting_at(&loader->blocks, moved->address);
            moved->name = block && block->serial == moved->serial ? block->name : moved->name;
        }
    }
}

/* Such a walk is asked for by a launch, and the main thread answers as that call returns. */
static const struct recording *launch_before_walk(const struct loader *loader)
{
    const struct process *process = loader->process;
    bool follows_launch = process->names.reason == WALK_FOR_REPLAYS || process->names.reason == WALK_FOR_STAGING;
    return follows_launch && loader->last_launch.thread == loader->thread &&
                   loader->last_launch.tensor_events == process->tensor_events
               ? loader->last_launch.recording
               : NULL;
}

static void on_walk_end(struct loader *loader, const struct record_walk_end *record)
{
    struct process *process = loader->process;
    struct names *names = &process->names;
    names->current = NULL;
    names->microseconds += MIN(record->microseconds, UINT32_MAX);
    names->longest_microseconds = MAX(names->longest_microseconds, record->microseconds);
    FOR_EACH(entry, &process->growth.all) {
        if (!(*entry)->bytes || !(*entry)->sum)
            continue;
        struct holding_paths *paths = paths_of(*entry);
        struct holding_path found = paths->best_of_walk;
        found.bytes_of_all_paths = paths->named_in_walk;
        found.bytes_for_parameters = paths->for_parameters_in_walk;
        found.bytes_of_stack = (*entry)->bytes;
        found.blocks_of_all_paths = paths->blocks_in_walk;
        found.blocks_of_stack = (*entry)->blocks;
        found.step = process->steps.step;
        found.reach = MIN(names->reach, REACHED_LIBRARIES);
        paths->best = found.bytes_of_all_paths >= paths->best.bytes_of_all_paths ? found : paths->best;
        paths->latest = found.reach >= paths->latest.reach || found.bytes_of_stack > 2 * paths->latest.bytes_of_stack
                            ? found
                            : paths->latest;
        paths->best_of_walk = (struct holding_path){0};
        paths->named_in_walk = paths->blocks_in_walk = paths->for_parameters_in_walk = 0;
    }
    name_moved_inputs(loader);
    hazards_end_walk(&process->host_hazards);
    rebound_end_walk(&process->rebound_inputs, &loader->blocks,
                     (struct walk_facts){names->walks, process->ledger.now.position, names->reach != REACHED_PART,
                                         launch_before_walk(loader)});
}

bool load_names_record(struct loader *loader, const struct record *record)
{
    struct names *names = &loader->process->names;
    switch (record->tag) {
    case TAG_walk_begin:
        names->walks++;
        names->current = NULL;
        names->reason = record->walk_begin.reason;
        names->reach = record->walk_begin.reach;
        return true;
    case TAG_holder:
        on_holder(loader, &record->holder);
        return true;
    case TAG_held:
        on_held(loader, record->held.address);
        return true;
    case TAG_held_often:
        on_held_often(loader, &record->held_often);
        return true;
    case TAG_held_on_host:
        if (names->current)
            hazards_note_host_tensor(&loader->process->host_hazards, &loader->order, names->current,
                                     &record->held_on_host);
        return true;
    case TAG_number_changed:
        on_number_changed(loader, &record->number_changed);
        return true;
    case TAG_walk_end:
        on_walk_end(loader, &record->walk_end);
        return true;
    case TAG_exception:
        names->exception.type = string_of(loader->symbols, record->exception.type);
        names->exception.message = string_of(loader->symbols, record->exception.message);
        names->exception.stack = record->exception.stack;
        return true;
    default:
        return false;
    }
}
