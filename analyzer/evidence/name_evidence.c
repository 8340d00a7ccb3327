#include "name_evidence.h"

TEXT_FIGURE(LENGTH, "length", COUNT);
TEXT_FIGURE(STEP, "step", COUNT);
TENSOR_SUBJECT(KEEPER, "keeper");
TENSOR_SUBJECT(GRAPH_KEEPER, "graph-keeper");
SUBJECT(GARBAGE, "was-garbage", "");
SUBJECT(NO_KEEPER, "no-keeper", "");
TEXT_FIGURE(REACH, "reach", COUNT);
TEXT_FIGURE(IN_COLLECTIVES, "in_collectives", FLAG);
TEXT_FIGURE(VIEW_BYTES, "view_bytes", BYTES);
TEXT_FIGURE(BLOCK_BYTES, "block_bytes", BYTES);

struct subject *add_tensor(struct finding *finding, struct subject_type type, const struct tensor_name *name)
{
    if (!name)
        return NULL;
    struct subject *tensor = add_subject(finding, type, name->path->text);
    tensor->kind = describe_tensor(name, &name->shape, &name->shape);
    tensor->range = name->path->owner;
    tensor->ranks = name->container;
    SET_FIGURE(tensor, LENGTH, name->length);
    SET_FIGURE(tensor, STEP, name->step);
    return tensor;
}

const char *cite_tensor(const struct subject *tensor)
{
    const char *parts[] = {
        tensor->kind,
        FIGURE(tensor, LENGTH) > 1
            ? format("%s %s of %s%s",
                     strchr("AEIOUaeiou", *tensor->ranks) || starts_with(tensor->ranks, "lru") ? "an" : "a",
                     tensor->ranks, SPELLED(tensor, LENGTH),
                     FIGURE(tensor, STEP) ? format(" by step %s", SPELLED(tensor, STEP)) : "")
            : "",
        *tensor->range && strcmp(tensor->range, "__main__") != 0 ? format("in %s", tensor->range) : ""};
    const char *details = "";
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        details = *parts[i] ? format("%s%s%s", details, *details ? ", " : "", parts[i]) : details;
    return *details ? format("%s (%s)", tensor->name, details) : tensor->name;
}

const struct subject *subject_after(const struct finding *finding, const struct subject *subject,
                                    struct subject_type type)
{
    for (size_t i = 0; i + 1 < finding->subjects.count; i++)
        if (finding->subjects.items[i] == subject && is_subject(finding->subjects.items[i + 1], type))
            return finding->subjects.items[i + 1];
    return NULL;
}

/* A line may make a large result, which a variable holds, and leak something smaller. */
static bool is_one_among_many(const struct holding_path *path)
{
    return path->blocks == 1 && path->blocks_of_stack > STEPS_TO_SEE_KEEPER &&
           100 * path->blocks_of_all_paths < KEPT_PERCENT * path->blocks_of_stack;
}

/* The latest of a stack's tensors is in some variable as a matter of course. A walk sees only so much of a long list.
 */
static bool keeps(const struct holding_path *path, uint64_t held_before)
{
    uint64_t leaked = path->bytes_of_stack - MIN(path->bytes_of_stack, held_before);
    return path->name && !is_one_among_many(path) &&
           (100 * path->bytes_of_all_paths >= KEPT_PERCENT * leaked || path->blocks >= KEPT_BLOCKS);
}

/* Early in a leak, the variables of the loop hold most of what there is. */
static bool is_outgrown(const struct holding_paths *paths, uint64_t held_before)
{
    const struct holding_path *latest = &paths->latest;
    return latest->reach != REACHED_PART && latest->reach >= paths->best.reach &&
           latest->bytes_of_stack > 2 * paths->best.bytes_of_stack && !keeps(latest, held_before);
}

/* Where one step's walks alone have seen it, a collection with a graph for most steps will do. The first walk may have
 * come late, so a sum or a collection need only have kept pace with the steps. */
static bool graph_has_grown(const struct path_history *path, uint64_t steps)
{
    if (!path->first_graph_size || path->first_graph_step >= path->latest->step)
        return path->graph_size && 2 * path->tensors > steps;
    bool gathers = path->tensors > 1 || path->latest->shape.dimensions <= 1 || is_graph_on_host(path);
    return path->graph_size >= GRAPH_GROWTH_FACTOR * path->first_graph_size ||
           (gathers &&
            path->graph_size >= path->first_graph_size + (path->latest->step - path->first_graph_step + 1) / 2);
}

/* The tensors that a graph has saved are not Python's, so only the growth of the graph points to it. */
static const struct path_history *growing_graph(const struct names *names, uint64_t steps)
{
    const struct path_history *largest = NULL;
    for (const struct path_history *path = names->paths; path; path = path->hh.next)
        if (!is_variable_of_pass(path) && graph_has_grown(path, steps) &&
            (!largest || path->graph_size > largest->graph_size))
            largest = path;
    return largest;
}

void add_graph_keeper(struct finding *finding, const struct tensor_name *end)
{
    add_tensor(finding, GRAPH_KEEPER, end);
}

/* A running sum gains a node with each batch. */
static const struct tensor_name *deepest_graph(const struct process *process, uint64_t batches)
{
    const struct tensor_name *deepest = NULL;
    for (const struct path_history *path = process->names.paths; path; path = path->hh.next)
        if (path->latest && path->latest->graph_depth >= (deepest ? deepest->graph_depth + 1 : batches))
            deepest = path->latest;
    return deepest;
}

/* A pile within one step may have been seen by one walk only. */
void add_deepest_graph(struct finding *finding, const struct process *process, uint64_t batches)
{
    add_graph_keeper(finding, deepest_graph(process, batches));
}

/* A job that dies within moments has had no earlier walk to compare its graphs with. A scalar is then a sum, and a
 * tensor on the host a collection. */
static const struct tensor_name *graph_behind(const struct process *process, const struct holder *holder,
                                              uint64_t steps)
{
    const struct frame *stack = frame_of(&process->symbols, holder->stack);
    const struct path_history *growing = growing_graph(&process->names, steps);
    const struct tensor_name *deepest = stack->model_call ? deepest_graph(process, steps) : NULL;
    if (stack->in_backward)
        return NULL;
    return growing ? growing->latest
           : deepest && (!deepest->shape.dimensions || is_graph_on_host(deepest->path)) &&
                   deepest->path->first_graph_step == deepest->step
               ? deepest
               : NULL;
}

/* The allocator rounds a request up to 512 bytes, or to less than twice its size. */
static void add_keeping_tensor(struct finding *finding, const struct holding_path *path)
{
    struct subject *keeper = add_tensor(finding, KEEPER, path->name);
    uint64_t bytes = tensor_bytes(path->name);
    if (!bytes || path->largest_block / 2 < MAX(bytes, 512))
        return;
    SET_FIGURE(keeper, VIEW_BYTES, bytes);
    SET_FIGURE(keeper, BLOCK_BYTES, path->largest_block);
}

void add_keeper(struct finding *finding, const struct process *process, const struct holder *holder, uint64_t since)
{
    const struct holding_paths *paths = holder->paths;
    if (!paths || paths->latest.step < since + STEPS_TO_SEE_KEEPER)
        return;
    const struct tensor_name *graph = graph_behind(process, holder, paths->latest.step - since);
    uint64_t held_before = staircase_floor(&holder->stairs, MAX(since, 1));
    if (keeps(&paths->best, held_before) && !is_outgrown(paths, held_before) &&
        paths->best.step >= since + STEPS_TO_SEE_KEEPER) {
        add_keeping_tensor(finding, &paths->best);
    } else if (process->garbage.left_over.stack == holder->stack &&
               2 * process->garbage.left_over.bytes > holder->bytes_at_last_work &&
               paths->latest.reach != REACHED_PART) {
        add_subject(finding, GARBAGE, "");
    } else if (graph) {
        add_graph_keeper(finding, graph);
    } else {
        struct subject *nobody = add_subject(finding, NO_KEEPER, "");
        SET_FIGURE(nobody, REACH, paths->latest.reach);
        SET_FIGURE(nobody, IN_COLLECTIVES, 2 * holder->uses_in_collectives > holder->most_blocks);
    }
}

void say_keeper(struct wording *wording, const struct finding *finding, const struct subject *leaking)
{
    const struct subject *keeper;
    if ((keeper = subject_after(finding, leaking, KEEPER))) {
        say(wording, "", "held by %s", cite_tensor(keeper));
        if (HAS_FIGURE(keeper, VIEW_BYTES))
            say(wording, "", "that is a view of %s, which keeps all %s of its tensor; a .clone() of it would not",
                SPELLED(keeper, VIEW_BYTES), SPELLED(keeper, BLOCK_BYTES));
    } else if ((keeper = subject_after(finding, leaking, GRAPH_KEEPER))) {
        say(wording, "",
            "held by an autograd graph, it seems: no variable leads to them, and the graph behind this one has grown");
        say(wording, "", "  %s", cite_tensor(keeper));
    } else if (subject_after(finding, leaking, GARBAGE)) {
        say(wording, "", "held by a reference cycle: no variable led to them, and the collector freed them at the end");
    } else if ((keeper = subject_after(finding, leaking, NO_KEEPER))) {
        say(wording, "", "no Python object was found to hold them%s",
            FIGURE(keeper, REACH) == REACHED_PART      ? ", but there were too many to search them all"
            : FIGURE(keeper, REACH) == REACHED_PROGRAM ? ", in the program; its libraries were not searched in full"
                                                       : ", in the program or in the libraries that used the GPU");
        if (FIGURE(keeper, IN_COLLECTIVES))
            say(wording, "", "they were buffers of collectives, and the handle of such a call keeps its buffer");
    }
}

bool is_kept_by_graph(const struct finding *finding)
{
    return has_subject(finding, GRAPH_KEEPER);
}

bool is_kept_by_exception(const struct finding *finding)
{
    return has_subject(finding, KEEPER) && strstr(subject_of(finding, KEEPER)->name, TRACE_PATH_TRACEBACK);
}

bool is_kept_by_cache(const struct finding *finding)
{
    return has_subject(finding, KEEPER) && strstr(subject_of(finding, KEEPER)->name, TRACE_PATH_CACHE);
}

bool is_kept_by_hook(const struct finding *finding)
{
    const struct subject *keeper = subject_of(finding, KEEPER);
    return has_subject(finding, KEEPER) && strstr(keeper->name, "_hooks[*]") && !strcmp(keeper->ranks, "OrderedDict") &&
           FIGURE(keeper, LENGTH) >= TURNS_OF_A_LOOP;
}

/* The names that queue.Queue and asyncio.Queue give their deques. */
bool is_kept_by_queue(const struct finding *finding)
{
    const struct subject *keeper = subject_of(finding, KEEPER);
    return has_subject(finding, KEEPER) && !strcmp(keeper->ranks, "deque") &&
           (strstr(keeper->name, ".queue[*]") || strstr(keeper->name, "._queue[*]"));
}

bool may_be_kept_by_handles(const struct finding *finding)
{
    return has_subject(finding, NO_KEEPER) && FIGURE(subject_of(finding, NO_KEEPER), IN_COLLECTIVES);
}

bool is_kept_by_cycle(const struct finding *finding)
{
    return has_subject(finding, GARBAGE);
}
