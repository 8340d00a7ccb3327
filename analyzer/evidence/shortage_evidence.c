#include "shortage_evidence.h"

#include "leak_evidence.h"
#include "name_evidence.h"

JSON_FIGURE(MISSING, "missing_bytes", BYTES);
JSON_FIGURE(GAIN, "cure_bytes", BYTES);
TEXT_FIGURE(IS_AT_MOST, "is_at_most", FLAG);
TEXT_FIGURE(IS_REPLAYED, "is_replayed", FLAG);
TEXT_FIGURE(SPARES_REQUEST, "spares_request", FLAG);
TEXT_FIGURE(ALL_SPARE, "all_spare", BYTES);
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(BLOCKS, "blocks", COUNT);
TEXT_FIGURE(LARGEST, "largest", BYTES);
SUBJECT(SPARE_PART, "spare-part", "");
SUBJECT(FREE_SPACE, "free-space", ""); /* its kind tells causes of one name apart */
SUBJECT(SHARERS, "sharers", "");
SUBJECT(CULPRIT, "culprit", "cause"); /* its name leads up to its line */
TENSOR_SUBJECT(CULPRITS_TENSOR, "holder");

static const char *name_of(enum spare spare)
{
    static const char *const names[] = {"of garbage",
                                        "of a checkpoint",
                                        "of workspaces",
                                        "that leaked",
                                        "of one autograd graph",
                                        "that an exception holds",
                                        "of an old model",
                                        "of results",
                                        "that an evaluation saved for autograd",
                                        "of the previous result",
                                        "of other processes",
                                        "of executables",
                                        "of NCCL's"};
    _Static_assert(COUNT_OF(names) == SPARE_COUNT - SPARE_NEEDLESS, "one for each");
    return spare < SPARE_NEEDLESS ? free_reasons[spare - SPARE_FREE].name : names[spare - SPARE_NEEDLESS];
}

static void add_culprit(struct finding *finding, const char *words, const struct item *item)
{
    add_site(finding, CULPRIT, finding->speaker, (struct site){item->stack, item->context})->name = words;
    add_tensor(finding, CULPRITS_TENSOR, item->name);
}

static void blame(struct finding *finding, const char *cause, enum advice_id advice)
{
    finding->cause = cause;
    advise(finding, advice);
}

/* Pools that graphs could share hold as much as the largest of them. */
static void blame_pools(struct finding *finding, const struct shortage *shortage, uint64_t *gain)
{
    const struct free_part *idle = &shortage->free.parts[FREE_IN_IDLE_POOL];
    const struct pool *largest = idle->segment->item.pool;
    uint64_t in_largest = 0;
    FOR_EACH(segment, &shortage->inventory->segments) {
        if (segment->item.pool == largest)
            in_largest += segment->item.size - segment->live_bytes;
    }
    uint64_t in_others = idle->bytes - MIN(idle->bytes, in_largest);
    const struct item *scratch = &idle->segment->item;
    add_culprit(finding, format("the largest segment, of %s, was made for", as_bytes(scratch->size)), scratch);
    if (frame_of(&finding->speaker->symbols, scratch->stack)->in_cudagraph_trees) {
        blame(finding, "idle-pool", ADVICE_compile_the_rest);
    } else if (shortage->failure->for_graph || in_others >= MAX(shortage->missing, in_largest / 2)) {
        *gain = shortage->failure->for_graph ? idle->bytes : in_others;
        blame(finding, "pool-per-graph", ADVICE_share_pool);
        if (shortage->failure->for_graph && idle->largest_piece < shortage->failure->request.size)
            advise(finding, ADVICE_largest_shape_first);
    } else {
        blame(finding, "idle-pool", ADVICE_capture_eager_work);
    }
}

static void blame_empty_segments(struct finding *finding, const struct shortage *shortage, struct subject *space)
{
    const struct torch_segment *segment = shortage->free.parts[FREE_IN_EMPTY_SEGMENT].segment;
    const struct last_free *freed = &segment->last_free;
    if (shortage->failure->in_capture && freed->in_capture) {
        add_culprit(finding, format("%s was freed at", as_bytes(freed->size)),
                    &(struct item){.stack = freed->site.stack, .context = freed->site.context});
        blame(finding, "freed-in-capture", ADVICE_free_before_capture);
        return;
    }
    add_culprit(finding, format("the largest, of %s, was made for", as_bytes(segment->item.size)), &segment->item);
    space->kind = shortage->failure->in_capture ? "capture" : shortage->failure->by_torch ? "own-pool" : "library";
    blame(finding, "cached", is_kind(space, "own-pool") ? ADVICE_delete_mem_pool : ADVICE_empty_cache_first);
}

static void blame_free_blocks(struct finding *finding, const struct shortage *shortage, enum free_reason reason,
                              uint64_t *gain)
{
    const struct free_part *part = &shortage->free.parts[reason];
    const struct item *segment = &part->segment->item;
    struct subject *space = add_subject(finding, FREE_SPACE, "");
    SET_FIGURE(space, BYTES, part->bytes);
    SET_FIGURE(space, BLOCKS, part->pieces);
    SET_FIGURE(space, LARGEST, part->largest_piece);
    if (reason == FREE_IN_IDLE_POOL) {
        blame_pools(finding, shortage, gain);
    } else if (reason == FREE_HELD_BACK) {
        struct site site = pool_root(shortage->failure->pool)->passed_over_site;
        add_culprit(finding, "free blocks were passed over, from",
                    &(struct item){.stack = site.stack, .context = site.context});
        blame(finding, "record-stream", ADVICE_join_without_record_stream);
    } else if (reason == FREE_IN_EMPTY_SEGMENT) {
        blame_empty_segments(finding, shortage, space);
    } else if (reason == FREE_PINNED_DOWN) {
        const struct item *tensor = tensor_that_pins(shortage->inventory, part->segment);
        add_culprit(finding, format("%s keeps a segment of %s, from", as_bytes(tensor->size), as_bytes(segment->size)),
                    tensor);
        add_culprit(finding, "that segment was made for", segment);
        blame(finding, "pinned-segment", ADVICE_expandable_segments);
        advise(finding, ADVICE_empty_cache_between);
    } else if (reason == FREE_OF_OTHER_STREAM) {
        add_culprit(finding, "the segment with the largest was made for", segment);
        blame(finding, "other-stream", ADVICE_one_stream);
        if (!part->segment->expandable)
            advise(finding, ADVICE_expandable_segments);
    } else {
        blame(finding, "fragmentation",
              part->segment->expandable ? ADVICE_lasting_tensors_first : ADVICE_expandable_segments);
    }
}

static void blame_tensors(struct finding *finding, const struct shortage *shortage, enum needless_kind kind)
{
    const struct needless_part *part = &shortage->needless.parts[kind];
    const struct process *process = finding->speaker;
    if (kind == NEEDLESS_LEAK) {
        struct leak leak = find_leak(process, process->ledger.devices[shortage->failure->request.device]);
        finding->cause = "leak";
        add_leak_sites(finding, &leak);
        RELEASE(&leak.sites);
        return;
    }
    struct item example = *part->example;
    example.name = part->is_named ? example.name : NULL;
    add_culprit(finding,
                part->is_concatenated
                    ? format("%s, made anew and larger for each batch, at", as_bytes(part->bytes))
                    : format("%s in %s, %s from", as_bytes(part->bytes), counted(part->blocks, "block"),
                             kind == NEEDLESS_OLD_MODEL         ? "with parameters"
                             : kind == NEEDLESS_PREVIOUS_RESULT ? "with the result"
                                                                : "most of it"),
                &example);
    if (kind == NEEDLESS_RESULT && !part->is_named)
        add_deepest_graph(finding, process, part->batches);
    else if (!example.name)
        add_graph_keeper(finding, part->graph);
    if (kind == NEEDLESS_GARBAGE)
        blame(finding, "cycle", ADVICE_break_cycle);
    else if (kind == NEEDLESS_CHECKPOINT)
        blame(finding, "checkpoint", ADVICE_load_onto_host);
    else if (kind == NEEDLESS_WORKSPACE)
        blame(finding, "workspaces", ADVICE_fewer_workspaces);
    else if (kind == NEEDLESS_CHAIN)
        blame(finding, "chain", ADVICE_shorten_chain);
    else if (kind == NEEDLESS_TRACEBACK)
        blame(finding, "traceback", ADVICE_retry_after_handler);
    else if (kind == NEEDLESS_GRAPH_OF_EVALUATION)
        blame(finding, "grad-in-evaluation", ADVICE_evaluate_without_graph);
    else if (kind == NEEDLESS_OLD_MODEL)
        blame(finding, "old-model", ADVICE_drop_old_model);
    else if (kind == NEEDLESS_PREVIOUS_RESULT)
        blame(finding, "previous-result",
              example.name && example.name->graph_depth && !process->steps.optimizer ? ADVICE_drop_result_with_graph
                                                                                     : ADVICE_drop_previous_result);
    else
        blame(finding, "leak", is_kept_by_graph(finding) ? ADVICE_detach_before_keeping : ADVICE_results_to_host);
}

static void blame_largest(struct finding *finding, const struct shortage *shortage)
{
    enum spare largest = shortage->largest;
    uint64_t gain = shortage->spare[largest];
    if (largest < SPARE_NEEDLESS) {
        blame_free_blocks(finding, shortage, largest - SPARE_FREE, &gain);
    } else if (largest < SPARE_OTHER_PROCESSES) {
        blame_tensors(finding, shortage, largest - SPARE_NEEDLESS);
        SET_FIGURE(finding, SPARES_REQUEST, shortage->needless.parts[largest - SPARE_NEEDLESS].has_request);
    } else if (largest == SPARE_OTHER_PROCESSES) {
        finding->cause = "other-process";
        struct subject *sharers = add_subject(finding, SHARERS, "");
        sharers->ranks = shortage->sharing.others;
        SET_FIGURE(sharers, BYTES, shortage->sharing.unexplained_bytes);
    } else if (largest == SPARE_EXECUTABLES) {
        blame(finding, "executables", ADVICE_fixed_set_of_graphs);
    } else {
        blame(finding, "communicators", advice_on_communicators(finding->speaker));
    }
    SET_FIGURE(finding, GAIN, gain);
    SET_FIGURE(finding, IS_REPLAYED, shortage->is_replayed);
}

bool add_shortage(struct finding *finding, const struct shortage *shortage)
{
    SET_FIGURE(finding, MISSING, shortage->missing);
    SET_FIGURE(finding, IS_AT_MOST, shortage->missing != shortage->least_missing);
    SET_FIGURE(finding, ALL_SPARE, shortage->all_spare);
    for (enum spare spare = 0; spare < SPARE_COUNT; spare++) {
        if (!shortage->spare[spare] || shortage->spare[spare] < shortage->all_spare / 100 * LISTED_PART_PERCENT)
            continue;
        struct subject *part = add_subject(finding, SPARE_PART, name_of(spare));
        SET_FIGURE(part, BYTES, shortage->spare[spare]);
    }
    if (shortage->verdict != SHORT_BY_DEMAND)
        blame_largest(finding, shortage);
    if (shortage->verdict != SHORT_BY_LARGEST)
        finding->cause = shortage->verdict == SHORT_BY_DEMAND    ? "demand"
                         : shortage->verdict == SHORT_BY_SEVERAL ? "several"
                                                                 : "unknown";
    else if (subject_of(finding, CULPRIT)->route.routines & routines_that(ROLE_GATHERS_RESULTS))
        finding->cause = "results";
    return shortage->verdict == SHORT_BY_LARGEST && (has_subject(finding, CULPRIT) || has_cause(finding, "leak"));
}

void say_spare_parts(struct wording *wording, const struct finding *finding)
{
    const char *parts = "";
    FOR_EACH_SUBJECT(part, finding) {
        if (is_subject(part, SPARE_PART))
            parts = format("%s%s%s %s", parts, *parts ? ", " : "", SPELLED(part, BYTES), part->name);
    }
    if (*parts)
        say(wording, "spare", "%s", parts);
}

static const char *describe_cache(const struct subject *space)
{
    return is_kind(space, "capture") ? "PyTorch caches empty segments, which it cannot give back during a capture"
           : is_kind(space, "library")
               ? "PyTorch caches empty segments, and gives them back only for requests of its own"
               : "PyTorch did not give its empty segments back, so they are probably a MemPool's";
}

static const char *describe_demand(const struct finding *finding)
{
    if (!HAS_FIGURE(finding, MISSING)) /* from the summary of an earlier release */
        return "no leak and no fragmentation: the job needs more than there is";
    if (FIGURE(finding, ALL_SPARE) >= FIGURE(finding, MISSING))
        return format("the job needs more than there is: the device is full, and only %s could be spared",
                      SPELLED(finding, ALL_SPARE));
    return format("the job needs more than there is: %s is missing, and %s could be spared",
                  FIGURE(finding, IS_AT_MOST) ? format("up to %s", SPELLED(finding, MISSING))
                                              : SPELLED(finding, MISSING),
                  FIGURE(finding, ALL_SPARE) ? format("only %s", SPELLED(finding, ALL_SPARE)) : "nothing");
}

static const char *describe_cause(const struct finding *finding)
{
    static const char *const causes[][2] = {
        {"results", "the results of an evaluation pile up on the device"},
        {"cycle", "a reference cycle: tensors that nothing uses were waiting for Python's garbage collector"},
        {"checkpoint", "a checkpoint was loaded onto the device, and is still kept"},
        {"chain", "each call feeds the next, and the activations of all are kept for one backward pass"},
        {"traceback", "an exception that was caught still holds the variables of the functions that it left"},
        {"old-model", "this line builds a model while the one that it built before is still on the device"},
        {"previous-result",
         "the variable that this statement assigns to holds its last result until the new one is whole"},
        {"grad-in-evaluation", "an evaluation runs with autograd on, which keeps its activations for a backward pass"},
        {"workspaces",
         "each stream has a workspace of cuBLAS's, it seems: they have its size, and no variable holds them"},
        {"pool-per-graph", "each graph keeps its scratch memory in a pool of its own"},
        {"idle-pool", "a graph's pool keeps its scratch memory between replays, and work outside cannot use that"},
        {"record-stream",
         "the capture cannot reuse what it has freed, as happens to tensors marked with record_stream"},
        {"freed-in-capture", "memory was freed during the capture, when PyTorch cannot give it back to the driver"},
        {"pinned-segment", "small tensors keep large segments from going back to the driver"},
        {"other-stream", "free blocks belong to other streams, and live tensors keep their segments"},
        {"executables", "graphs' executables hold most of the memory"},
        {"communicators", "NCCL's communicators hold most of the memory"},
        {"several", "no one part is enough to spare, but together they are; this is the largest"},
        {"unknown",
         "cause not found: the trace does not give PyTorch's limit, so what can be spared may be too little"}};
    const struct subject *space = subject_of(finding, FREE_SPACE), *sharers = subject_of(finding, SHARERS);
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (has_cause(finding, causes[i][0]))
            return causes[i][1];
    if (has_cause(finding, "leak"))
        return has_subject(finding, CULPRIT) ? "a leak: results pile up on the device from batch to batch"
                                             : "a leak: memory grew at a steady rate until none was left";
    if (has_cause(finding, "cached"))
        return describe_cache(space);
    if (has_cause(finding, "fragmentation"))
        return format("fragmentation: %s is cached and free, but in %s of at most %s", SPELLED(space, BYTES),
                      COUNTED(space, BLOCKS, "piece"), SPELLED(space, LARGEST));
    return describe_sharing((struct sharing){sharers->ranks, FIGURE(sharers, BYTES)}) ?: describe_demand(finding);
}

void say_cause_of_shortage(struct wording *wording, const struct finding *finding)
{
    say(wording, "cause", "%s", describe_cause(finding));
    FOR_EACH_SUBJECT(culprit, finding) {
        if (!is_subject(culprit, CULPRIT))
            continue;
        say(wording, "", "%s", culprit->name);
        say_site(wording, culprit);
        say_keeper(wording, finding, culprit);
        if (subject_after(finding, culprit, CULPRITS_TENSOR))
            say(wording, "", "held by %s", cite_tensor(subject_after(finding, culprit, CULPRITS_TENSOR)));
    }
}

void say_gain(struct wording *wording, const struct finding *finding)
{
    if (!HAS_FIGURE(finding, GAIN) || has_cause(finding, "other-process"))
        return;
    say(wording, "gain", "the cure gives back %s%s", SPELLED(finding, GAIN),
        FIGURE(finding, SPARES_REQUEST)
            ? ", and the request itself would not be made"
            : format(", and %s%s is missing%s", FIGURE(finding, IS_AT_MOST) ? "at most " : "",
                     SPELLED(finding, MISSING),
                     FIGURE(finding, IS_REPLAYED) ? "; in a replay of the allocator, the request succeeds" : ""));
}
