#include "findings/rule.h"

#include "evidence/name_evidence.h"
#include "evidence/stale_evidence.h"

JSON_FIGURE(RECORDING, "recording", COUNT);
JSON_FIGURE(ADDRESSES, "addresses", COUNT);
TEXT_FIGURE(FIRST_STEP, "first_step", COUNT);
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(IS_PINNED, "is_pinned", FLAG);
TEXT_FIGURE(FREE_WAS_DROPPED, "free_was_dropped", FLAG);
TEXT_FIGURE(IS_ONLY_HAZARD, "is_only_hazard", FLAG);
SUBJECT(ALLOCATED, "allocated", "allocated");
SUBJECT(CAPTURED, "captured", "captured");
SUBJECT(FREED, "freed", "freed");
SUBJECT(UNMAPPED, "unmapped", "unmapped");
SUBJECT(OWNER, "owner", "owner");
SUBJECT(REPLAYED, "replayed", "replayed");
TENSOR_SUBJECT(STALE_TENSOR, "stale");
TENSOR_SUBJECT(OWNING_TENSOR, "owner");
TENSOR_SUBJECT(REPLACEMENT, "replacement");
SUBJECT(REPLACED, "replaced", "");

/* All that one line freed is one finding, told through the address that went stale in the worst way. */
struct freeing_line {
    uint64_t key, addresses;
    const struct stale_use *worst;
    UT_hash_handle hh;
};

static bool is_only_hazard(const struct process *process, const struct stale_use *use)
{
    return use->history.remapped && use->history.registration != REGISTERED && !explains_fault(process, use);
}

static uint64_t gravity_of(const struct process *process, const struct stale_use *use)
{
    return is_only_hazard(process, use) ? 0 : 1 + use->staleness;
}

static bool is_worse(const struct process *process, const struct stale_use *a, const struct stale_use *b)
{
    return (ORDER(explains_fault(process, a), explains_fault(process, b))
                ?: ORDER(gravity_of(process, a), gravity_of(process, b))) > 0;
}

static void find(const struct search *search, struct process *process)
{
    struct freeing_line *lines = NULL;
    for (const struct stale_use *use = process->address_checks.stale; use; use = use->hh.next) {
        if (!use->addresses)
            continue;
        uint64_t key =
            place_key(place_of_site(process, use->history.freed.stack ? use->history.freed : use->history.unmapped));
        struct freeing_line *line = TABLE_ENSURE(lines, key);
        line->worst = !line->worst || is_worse(process, use, line->worst) ? use : line->worst;
        line->addresses = MAX(line->addresses, use->addresses);
    }
    for (const struct freeing_line *line = lines; line; line = line->hh.next)
        report(search, process,
               (struct sighting){.key = line->key,
                                 .weight = {explains_fault(process, line->worst), gravity_of(process, line->worst)},
                                 .cause = staleness_name(line->worst->staleness),
                                 .evidence = line});
    HASH_CLEAR(hh, lines);
}

static void add_history(struct finding *finding, const struct stale_use *use)
{
    const struct process *process = finding->speaker;
    const struct address_history *history = &use->history;
    add_site(finding, ALLOCATED, process, history->allocated);
    describe_stale_use(add_site(finding, CAPTURED, process, history->captured), use);
    bool unmapped_later = history->unmapped.stack && history->unmapped.stack != history->freed.stack;
    if (!history->freed.stack && process->dropped.exists)
        SET_FIGURE(finding, FREE_WAS_DROPPED, true);
    else if (history->freed.stack || !unmapped_later)
        add_site(finding, FREED, process, history->freed);
    if (unmapped_later && use->staleness == STALE_UNMAPPED)
        add_site(finding, UNMAPPED, process, history->unmapped);
    if (use->staleness == STALE_REUSED)
        add_site(finding, OWNER, process, history->owner);
    add_site(finding, REPLAYED, process, history->replayed);
}

static void add_names(struct finding *finding, const struct address_history *history)
{
    add_tensor(finding, STALE_TENSOR, history->name);
    add_tensor(finding, OWNING_TENSOR, history->owners_name);
    const struct path_history *path = history->name ? history->name->path : NULL;
    if (!path || path->tensors != 1 || path->latest_serial <= history->serial)
        return;
    add_tensor(finding, REPLACEMENT, path->latest);
    add_site(finding, REPLACED, finding->speaker, (struct site){path->latest_stack, path->latest_context});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct freeing_line *line = finding->evidence;
    const struct address_history *history = &line->worst->history;
    SET_FIGURE(finding, RECORDING, history->recording->id);
    SET_FIGURE(finding, ADDRESSES, line->addresses);
    SET_FIGURE(finding, FIRST_STEP, MAX(history->step, 1));
    SET_FIGURE(finding, BYTES, history->size);
    SET_FIGURE(finding, IS_PINNED, history->pinned);
    if (is_only_hazard(finding->speaker, line->worst)) {
        finding->severity = SEVERITY_WARNING;
        SET_FIGURE(finding, IS_ONLY_HAZARD, true);
    }
    add_history(finding, line->worst);
    add_names(finding, history);
    if (explains_fault(finding->speaker, line->worst))
        add_fault(finding);
    if (frame_of(&finding->speaker->symbols, history->freed.stack)->routines & routines_that(ROLE_CLEARS_CASTS))
        return advise(finding, ADVICE_autocast_without_cache);
    advise(finding, history->remapped && history->registration == REGISTERED ? ADVICE_register_after_mapping
                    : history->remapped                                      ? ADVICE_capture_after_mapping
                    : process_uses_pytorch(finding->speaker)                 ? ADVICE_keep_tensor_alive
                                                                             : ADVICE_keep_buffer_alive);
}

static void say_event(struct wording *wording, const struct finding *finding, struct subject_type type,
                      const char *what)
{
    if (!has_subject(finding, type))
        return;
    say(wording, "", "%s at", what);
    say_site(wording, subject_of(finding, type));
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *use = subject_of(finding, CAPTURED);
    uint64_t addresses = FIGURE(finding, ADDRESSES);
    wording->headline = format("a replay uses memory that %s", name_fate(use));
    say(wording, "in", "%s: recording %s, from step %s on%s", who(finding), SPELLED(finding, RECORDING),
        SPELLED(finding, FIRST_STEP),
        addresses > 1 ? format("; %s more went the same way", as_number(addresses - 1)) : "");
    if (has_subject(finding, STALE_TENSOR))
        say(wording, "what", "%s", cite_tensor(subject_of(finding, STALE_TENSOR)));
    if (has_subject(finding, REPLACEMENT)) {
        say(wording, "", "that name has since gone to another tensor (%s), which the graph knows nothing of, from",
            subject_of(finding, REPLACEMENT)->kind);
        say(wording, "", "  %s", cite(subject_of(finding, REPLACED)));
    }
    say(wording, "story", "%s%s allocated at", SPELLED(finding, BYTES),
        FIGURE(finding, IS_PINNED) ? " of pinned host memory" : "");
    say_site(wording, subject_of(finding, ALLOCATED));
    say_event(wording, finding, CAPTURED, format("captured as %s", name_holder(use)));
    if (FIGURE(finding, FREE_WAS_DROPPED))
        say(wording, "", "freed in the part of the run that the size cap dropped");
    say_event(wording, finding, FREED, is_kind(use, "remapped") ? "unmapped" : "freed");
    say_event(wording, finding, UNMAPPED, "unmapped");
    say_event(wording, finding, OWNER,
              has_subject(finding, OWNING_TENSOR)
                  ? format("now owned by %s, allocated", subject_of(finding, OWNING_TENSOR)->name)
                  : "now owned by what was allocated");
    say_event(wording, finding, REPLAYED, "replayed");
    if (FIGURE(finding, IS_ONLY_HAZARD))
        say(wording, "risk", "NCCL registers a captured buffer for some algorithms and sizes, so this is no proof");
    else if (name_fault(finding))
        say_fault(wording, "fault", finding);
    else if (!has_cause(finding, staleness_name(STALE_UNMAPPED)))
        say(wording, "note", "CUDA reports no error for this: the replay reads or overwrites whatever is there");
}

const struct rule_code stale_address_rule = {.find_in_process = find, .explain = explain, .word = word};
