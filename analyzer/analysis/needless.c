#include "needless.h"

#include "model/job/source_text.h"
#include "thresholds.h"

/* What one stack holds. */
struct stack_total {
    uint64_t key, blocks, bytes, bytes_by_kind[NEEDLESS_KINDS];
    number_list passes, streams;
    uint64_t named, in_collections;
    bool has_leapt; /* in the step that failed, to far more than its leak explains */
    bool leaks, piles_up, is_concatenated;
    UT_hash_handle hh;
};

struct entry {
    const struct item *item;
    struct stack_total *stack;
};

/* What some blocks' names say of the others. */
struct clues {
    const struct item *graph_of_exception, *old_parameter;
    const struct item *previous_result, *graph_of_previous_result;
    const struct tensor_name *deepest_graph, *deepest_between_passes;
    bool collects_graphs, evaluates_with_graph;
};

static bool is_plain_variable(const struct tensor_name *name)
{
    return name && name->role >= TENSOR_OF_MODULE;
}

static bool has_size_of_workspace(const struct item *item)
{
    return !item->name && is_size_of_workspace(item->size);
}

static void count(struct stack_total *stack, const struct item *item)
{
    stack->blocks++;
    stack->bytes += item->size;
    stack->named += item->name != NULL;
    stack->in_collections += is_plain_variable(item->name) && item->name->length > 1;
    PUSH(&stack->passes, item->pass);
    if (has_size_of_workspace(item) && item->stream)
        PUSH(&stack->streams, item->stream);
}

/* A model's layers, if they are called one by one, leave activations from many passes too. But no list of the program's
 * holds those, and they are there from the first step on. */
static void judge(struct stack_total *stack, const struct inventory *inventory, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const struct holder *holder = growth_find(&process->growth, stack->key, request->device),
                        *again = growth_find(&inventory->process->growth, stack->key, request->device);
    size_t workspaces = stack->streams.count;
    make_set(&stack->passes);
    make_set(&stack->streams);
    if (workspaces > 2 * stack->streams.count)
        stack->streams.count = 0;
    bool is_new = request->step > 1 && again && again->first_step + 1 >= request->step;
    stack->leaks = holder && holder_leaks(process, holder);
    stack->has_leapt = again && stack->bytes / 4 > again->bytes_at_last_step;
    stack->is_concatenated = again && again->enlargements >= BATCHES_OF_A_PILE && stack->blocks < BATCHES_OF_A_PILE &&
                             !(holder && reason_for_larger_blocks(process, holder) != GROWS_AS_LEAK);
    stack->piles_up = stack->is_concatenated || (stack->passes.count >= BATCHES_OF_A_PILE &&
                                                 (is_new || 2 * stack->in_collections >= stack->blocks) &&
                                                 !(holder && are_layers_of_one_model(process, holder)));
}

/* A list's items may lie on the host. What lies there feeds no further call, so one tensor there is a collection too.
 */
static bool collects_graphs(const struct names *names)
{
    for (const struct path_history *path = names->paths; path; path = path->hh.next)
        if (is_plain_variable(path->latest) && path->latest->graph_depth &&
            (path->latest->length >= BATCHES_OF_A_PILE || (is_graph_on_host(path) && path->latest->shape.dimensions)))
            return true;
    return false;
}

/* Not a running total of losses, which is a scalar, nor a list of results that each have a graph. */
static bool has_chain(const struct clues *clues, const struct process *process)
{
    const struct tensor_name *end = clues->deepest_graph;
    return !steps_are_marked(&process->steps) && !clues->collects_graphs && end && end->shape.dimensions &&
           end->graph_depth >= process->out_of_memory.request.step;
}

static bool is_earlier_parameter_of_line(const struct item *item, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    return item->name && item->name->role == TENSOR_PARAMETER && item->step < request->step &&
           frame_of(&process->symbols, item->stack)->own_path == frame_of(&process->symbols, request->stack)->own_path;
}

static bool is_in_failing_evaluation(const struct item *item, const struct process *process)
{
    const struct frame *stack = frame_of(&process->symbols, item->stack),
                       *failing = frame_of(&process->symbols, process->out_of_memory.request.stack);
    return stack->model_call && stack->model_call == failing->model_call && stack->phase == failing->phase &&
           (stack->phase == PHASE_EVALUATION || process->steps.evaluates);
}

static const struct item *newer_of(const struct item *known, const struct item *item)
{
    return known && known->serial > item->serial ? known : item;
}

static void note_clues(struct clues *clues, const struct item *item, const struct process *process)
{
    const struct tensor_name *name = item->name;
    if (is_held_by_exception(name) && name->graph_depth)
        clues->graph_of_exception = newer_of(clues->graph_of_exception, item);
    if (is_plain_variable(name) && name->graph_depth) {
        clues->evaluates_with_graph |= is_in_failing_evaluation(item, process);
        if (!clues->deepest_graph || name->graph_depth > clues->deepest_graph->graph_depth)
            clues->deepest_graph = name;
        const struct tensor_name *between = clues->deepest_between_passes;
        if (!is_variable_of_pass(name->path) &&
            name->graph_depth > (between ? between->graph_depth : process->out_of_memory.request.step))
            clues->deepest_between_passes = name;
    }
    const struct item *known = clues->old_parameter;
    if (is_earlier_parameter_of_line(item, process) &&
        (!known || (ORDER(item->step, known->step) ?: ORDER(item->size, known->size)) > 0))
        clues->old_parameter = item;
}

/* The tensors that a graph has saved have no names. They come from the same call of the model as its end, and before.
 */
static bool is_saved_by_graph(const struct item *item, const struct item *end, const struct symbols *symbols)
{
    uint32_t call = frame_of(symbols, item->stack)->model_call;
    return end && !item->name && !has_size_of_workspace(item) && item->serial < end->serial &&
           item->pass == end->pass && call && call == (frame_of(symbols, end->stack)->model_call ?: call);
}

static bool have_same_variable(const char *path, const char *other)
{
    size_t length = strcspn(path, ".[");
    return length == strcspn(other, ".[") && !strncmp(path, other, length);
}

/* A model is an old one if a loop has run since it was built. Its gradients and its optimizer's state go by their
 * parameter's name. */
static bool belongs_to_model(const struct item *item, const struct item *parameter, const struct block *request)
{
    const struct tensor_name *name = item->name;
    return parameter && parameter->step + TURNS_OF_A_LOOP <= request->step && name && name->role < TENSOR_OF_MODULE &&
           item->step < request->step &&
           have_same_variable(*name->module ? name->module : name->path->text, parameter->name->path->text);
}

/* The line of the variable's own function, if both its tensor and the failing request came from there. */
static const struct frame *shared_statement(const struct item *item, const struct process *process)
{
    const struct symbols *symbols = &process->symbols;
    const char *owner = item->name->path->owner, *function = strcmp(owner, "__main__") != 0 ? owner : "<module>";
    uint32_t stack = item->stack, other = process->out_of_memory.request.stack;
    while (stack != other) {
        uint32_t *deeper = stack > other ? &stack : &other;
        *deeper = frame_of(symbols, *deeper)->caller;
    }
    const struct frame *frame = frame_of(symbols, stack);
    while (frame->defined && (frame->native || strcmp(frame->function, function) != 0))
        frame = frame_of(symbols, frame->caller);
    return frame->defined && frame->owner == OWNER_USER ? frame : NULL;
}

static bool is_result_of_failing_statement(const struct item *item, const struct process *process)
{
    const char *path = item->name->path->text;
    return statement_overwrites(process, place_of_frame(process, shared_statement(item, process)->id),
                                format("%.*s", (int)strcspn(path, ".["), path));
}

static bool is_in_variable_of(const struct item *item, const struct item *other)
{
    return other && is_plain_variable(item->name) && !strcmp(item->name->path->owner, other->name->path->owner) &&
           have_same_variable(item->name->path->text, other->name->path->text);
}

/* The statement ran to its end before, with no result to hold. That proves little if it now asks for more, or if an
 * optimizer has made its state since and this is not yet the request for the result itself. */
static void find_previous_result(struct clues *clues, const struct inventory *inventory, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const struct holder *earlier = growth_find(&inventory->process->growth, request->stack, request->device);
    const struct item *largest = NULL;
    FOR_EACH(item, &inventory->tensors) {
        if (item->device == request->device && !item->pool && item->name && item->name->role == TENSOR_OTHER &&
            (!largest || item->size > largest->size) && shared_statement(item, process))
            largest = item;
    }
    if (!largest || !earlier || earlier->largest < request->size ||
        (process->steps.optimizer && largest->stack != request->stack) ||
        !is_result_of_failing_statement(largest, process))
        return;
    clues->previous_result = largest;
    FOR_EACH(item, &inventory->tensors) {
        if (is_in_variable_of(item, largest) && item->name->graph_depth)
            clues->graph_of_previous_result = newer_of(clues->graph_of_previous_result, item);
    }
}

static bool is_saved_for_previous_result(const struct item *item, const struct clues *clues,
                                         const struct process *process)
{
    const struct item *end = clues->graph_of_previous_result;
    return end && !item->name && !has_size_of_workspace(item) && item->serial < end->serial &&
           is_on_stack(&process->symbols, shared_statement(clues->previous_result, process)->id, item->stack);
}

static enum needless_kind kind_of(const struct entry *entry, const struct process *process, const struct clues *clues,
                                  uint64_t last_walk)
{
    const struct item *item = entry->item;
    /* Once an exception has been caught, all that its frames held may be garbage too. */
    if (item->was_garbage && (process->names.exception.type || process->garbage.collections))
        return NEEDLESS_GARBAGE;
    if (frame_of(&process->symbols, item->stack)->routines & routines_that(ROLE_LOADS_CHECKPOINT) &&
        (item->name ? item->name->role == TENSOR_OTHER && item->name->walk >= last_walk : !process->names.walks))
        return NEEDLESS_CHECKPOINT;
    if (has_size_of_workspace(item) && entry->stack->streams.count >= STREAMS_WITH_WORKSPACES)
        return NEEDLESS_WORKSPACE;
    if (entry->stack->leaks && !(entry->stack->has_leapt && item->step == process->out_of_memory.request.step))
        return has_chain(clues, process) && 2 * entry->stack->named < entry->stack->blocks ? NEEDLESS_CHAIN
                                                                                           : NEEDLESS_LEAK;
    if (is_held_by_exception(item->name) || is_saved_by_graph(item, clues->graph_of_exception, &process->symbols))
        return NEEDLESS_TRACEBACK;
    if (belongs_to_model(item, clues->old_parameter, &process->out_of_memory.request))
        return NEEDLESS_OLD_MODEL;
    if (entry->stack->piles_up && (!item->name || is_plain_variable(item->name)))
        return NEEDLESS_RESULT;
    if (clues->evaluates_with_graph && !item->name && is_in_failing_evaluation(item, process))
        return NEEDLESS_GRAPH_OF_EVALUATION;
    return is_in_variable_of(item, clues->previous_result) || is_saved_for_previous_result(item, clues, process)
               ? NEEDLESS_PREVIOUS_RESULT
               : NEEDLESS_KINDS;
}

static uint64_t length_of(const struct item *item)
{
    return item->name ? item->name->length + 1 : 0;
}

static void add(struct needless_part *part, uint64_t *most, const struct entry *entry, enum needless_kind kind,
                const struct block *request)
{
    part->bytes += entry->item->size;
    part->blocks++;
    part->has_request |= entry->stack->is_concatenated && entry->item->stack == request->stack;
    if ((entry->stack->bytes_by_kind[kind] += entry->item->size) <= *most)
        return;
    *most = entry->stack->bytes_by_kind[kind];
    part->batches = entry->stack->passes.count;
    part->is_concatenated = entry->stack->is_concatenated;
    part->is_named = kind == NEEDLESS_CHECKPOINT || kind == NEEDLESS_TRACEBACK || part->is_concatenated ||
                     2 * entry->stack->in_collections >= entry->stack->blocks;
    if (!part->example || part->example->stack != entry->item->stack ||
        length_of(entry->item) > length_of(part->example))
        part->example = entry->item;
}

struct needless needless_in(const struct inventory *inventory, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const item_list *lists[] = {&inventory->tensors, &inventory->buffers};
    struct stack_total *stacks = NULL;
    struct clues clues = {.collects_graphs = collects_graphs(&process->names)};
    VECTOR(struct entry) entries = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH(item, lists[i]) {
            bool counts = item->device == request->device && !item->pool;
            PUSH(&entries, (struct entry){item, counts ? TABLE_ENSURE(stacks, item->stack) : NULL});
            if (!counts)
                continue;
            count(LAST(&entries).stack, item);
            note_clues(&clues, item, process);
        }
    }
    for (struct stack_total *stack = stacks; stack; stack = stack->hh.next)
        judge(stack, inventory, process);
    find_previous_result(&clues, inventory, process);
    struct needless needless = {0};
    uint64_t most[NEEDLESS_KINDS] = {0};
    for (enum needless_kind kind = 0; kind < NEEDLESS_KINDS; kind++)
        needless.parts[kind].is_gone = keep(entries.count + 1);
    bool has_workspace = false;
    FOR_EACH(entry, &entries) {
        enum needless_kind kind = entry->stack ? kind_of(entry, process, &clues, inventory->walks) : NEEDLESS_KINDS;
        if (kind == NEEDLESS_WORKSPACE && !has_workspace) {
            has_workspace = true;
        } else if (kind < NEEDLESS_KINDS) {
            add(&needless.parts[kind], &most[kind], entry, kind, request);
            needless.parts[kind].is_gone[entry - entries.items] = true;
        }
    }
    needless.records_graph = clues.deepest_graph;
    needless.parts[NEEDLESS_CHAIN].graph = clues.deepest_between_passes ?: clues.deepest_graph;
    needless.parts[NEEDLESS_TRACEBACK].graph = clues.graph_of_exception ? clues.graph_of_exception->name : NULL;
    needless.parts[NEEDLESS_OLD_MODEL].example = clues.old_parameter;
    needless.parts[NEEDLESS_PREVIOUS_RESULT].example = clues.previous_result;
    needless.parts[NEEDLESS_OLD_MODEL].is_named = needless.parts[NEEDLESS_PREVIOUS_RESULT].is_named = true;
    for (struct stack_total *stack = stacks; stack; stack = stack->hh.next) {
        RELEASE(&stack->passes);
        RELEASE(&stack->streams);
    }
    HASH_CLEAR(hh, stacks);
    RELEASE(&entries);
    return needless;
}
