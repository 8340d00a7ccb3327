#include "findings/rule.h"

#include "evidence/leak_evidence.h"
#include "evidence/phase_evidence.h"
#include "model/job/source_loops.h"
#include "support/saturate.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(PER_STEP, "bytes_per_step", BYTES);
JSON_FIGURE(STEPS_UNTIL_FULL, "steps_until_full", COUNT);
JSON_FIGURE(TIME_UNTIL_FULL, "microseconds_until_full", MICROSECONDS);
JSON_FIGURE(SINCE, "since_step", COUNT);
TEXT_FIGURE(UNTIL, "until_step", COUNT); /* only if its loop ended before the run did */
TEXT_FIGURE(RUN_STEPS, "run_steps", COUNT);
TEXT_FIGURE(LIMIT, "limit", COUNT);
TEXT_FIGURE(CAPACITY, "capacity", BYTES);

static const char *const causes[GROWING_KINDS] = {NULL, "pinned", "executables", "streams"};
static const struct {
    const char *cause, *headline;
} harmless[] = {
    [GROWS_AS_ATTENTION_CACHE] = {"attention-cache",
                                  "what looks like an attention cache gets longer with each step, until the run ends"},
    [GROWS_WITH_INPUTS] =
        {"longer-inputs",
         "a step's tensors get ever larger, along with the model's own, so its inputs seem to get longer"},
    [GROWS_TO_LIMIT] = {"limited", "memory grows until what holds it is full, and the device has room for that"},
    [GROWS_WITH_LAYERS] = {"per-layer",
                           "memory grows in what seems to be a loop over a model's layers, and so ends with them"},
    [GROWS_WITH_TOKENS] = {"per-token", "a function keeps something for each token, it seems, until its sequence ends"},
    [GROWS_UNTIL_JOINED] = {"joined", "a loop seems to gather the parts of one result, so the growth ends with it"},
};

static uint64_t capacity_for(const struct leak *leak)
{
    return leak->kind == GROWING_PINNED ? strtoull(process_property(leak->process, "host.bytes") ?: "", NULL, 10)
                                        : device_capacity(leak->process, leak->device);
}

/* Cached memory counts as room, since new tensors fill it first. Joining parts takes as much again. */
static double steps_until_full(const struct leak *leak)
{
    const struct usage *usage = &leak->device->final;
    uint64_t capacity = capacity_for(leak);
    uint64_t taken = leak->kind == GROWING_PINNED
                         ? usage->pinned
                         : MAX(usage_total(usage) - usage->parts[PART_CACHED], leak->device->peak.in_use);
    double needed_per_step = leak->bytes_per_step * (leak->reason == GROWS_UNTIL_JOINED ? 2 : 1);
    return needed_per_step && capacity ? (capacity - MIN(capacity, taken)) / needed_per_step : 2 * STEPS_THAT_MATTER;
}

/* What a stream takes is not known, so no forecast is made for them. */
static bool matters(const struct leak *leak)
{
    return leak->sites.count && (leak->kind == GROWING_STREAMS ? leak->sites.items[0].bytes >= LEAKED_STREAMS
                                                               : steps_until_full(leak) <= STEPS_THAT_MATTER);
}

/* The function whose variable holds them, and so lets go of them as it returns; or NULL. */
static const char *function_holding(const struct holder *holder)
{
    const struct tensor_name *name = holder->paths ? holder->paths->best.name : NULL;
    return name && name->length > 1 && !strchr(name->path->text, '.') ? name->path->owner : NULL;
}

/* Of the deque or the cache that holds them, if that has a limit and has not reached it; or else 0. */
static uint64_t limit_ahead(const struct holder *holder)
{
    const struct holding_path *path = holder->paths ? &holder->paths->best : NULL;
    return path && path->name && path->name->length && path->name->length < path->name->limit &&
                   (2 * path->bytes_of_all_paths >= path->bytes_of_stack || path->blocks >= KEPT_BLOCKS)
               ? path->name->limit
               : 0;
}

static bool fits_at_limit(const struct leak *leak, const struct leak_site *site)
{
    const struct holding_path *path = &site->holder->paths->best;
    double at_limit = (double)path->bytes_of_stack / (double)path->name->length * (double)path->name->limit;
    return at_limit - (double)site->holder->bytes_at_last_work <= steps_until_full(leak) * site->rise.bytes_per_step;
}

static bool is_as_large_as(const struct leak_site *site, double bytes)
{
    double gathered = site->bytes_per_step * (double)(site->rise.until - site->rise.since + 1);
    return 100 * fabs(bytes - gathered) <= JOINED_SIZE_PERCENT * gathered;
}

/* As it ended, another line made its first tensor, as large as all of these together: torch.cat does that. If they are
 * views of larger tensors, or a graph's, it is smaller. Each such tensor answers for one line. */
static bool is_joined(const struct leak *leak, const struct leak_site *site)
{
    if (site->rise.until + 1 < leak->process->growth.steps) /* any of a later loop's tensors might have that size */
        return false;
    uint64_t wholes = 0, claims = 0;
    FOR_EACH(other, &leak->process->growth.all) {
        if ((*other)->device == site->holder->device && (*other)->first_step + 1 >= site->rise.until &&
            is_as_large_as(site, (double)(*other)->largest))
            wholes += (*other)->most_blocks;
    }
    FOR_EACH(other, &leak->sites) {
        claims +=
            100 * fabs(other->bytes_per_step - site->bytes_per_step) <= JOINED_SIZE_PERCENT * site->bytes_per_step;
    }
    return wholes >= claims;
}

static enum growth_reason reason_of_line(const struct leak *leak, const struct leak_site *site)
{
    const struct process *process = leak->process;
    const struct holder *holder = site->holder;
    if (limit_ahead(holder))
        return fits_at_limit(leak, site) ? GROWS_TO_LIMIT : GROWS_AS_LEAK;
    if (outermost_loop(process, holder->stack, NULL) == OVER_LAYERS)
        return GROWS_WITH_LAYERS;
    if (frame_of(&process->symbols, holder->stack)->routines & routines_that(ROLE_GATHERS_RESULTS))
        return GROWS_UNTIL_JOINED;
    if (process->steps.optimizer)
        return GROWS_AS_LEAK;
    const char *function = function_holding(holder);
    if (function && outermost_loop(process, holder->stack, function) == OVER_TOKENS)
        return GROWS_WITH_TOKENS;
    return is_joined(leak, site) ? GROWS_UNTIL_JOINED : GROWS_AS_LEAK;
}

/* A line that leaks little, such as that of the tokens beside their scores, may have had no name. */
static enum growth_reason reason_of_all_lines(const struct leak *leak)
{
    enum growth_reason reason = reason_of_line(leak, leak->sites.items);
    FOR_EACH(site, &leak->sites) {
        if (reason == GROWS_AS_LEAK || 100 * site->bytes_per_step < LISTED_LEAK_PERCENT * leak->bytes_per_step)
            break;
        reason = reason_of_line(leak, site) == reason ? reason : GROWS_AS_LEAK;
    }
    return reason;
}

/* Ranks and devices that leak at the same line share a finding, and the one that fills first speaks. */
static void report_if_it_matters(const struct search *search, struct process *process, struct leak leak)
{
    if (!matters(&leak)) {
        RELEASE(&leak.sites);
        return;
    }
    if (leak.kind == GROWING_BUFFERS && leak.reason == GROWS_AS_LEAK)
        leak.reason = reason_of_all_lines(&leak);
    bool leaks = leak.reason == GROWS_AS_LEAK;
    report(search, process,
           (struct sighting){.key = place_key(leak.sites.items[0].place) + leak.kind +
                                    (uint64_t)leak.reason * GROWING_KINDS,
                             .weight = {UINT64_MAX - saturated(1000 * steps_until_full(&leak))},
                             .cause = leaks ? causes[leak.kind] : harmless[leak.reason].cause,
                             .evidence = KEEP_COPY(leak)})
        ->severity = !leaks                         ? SEVERITY_NOTE
                     : leak.kind == GROWING_STREAMS ? SEVERITY_WARNING
                                                    : SEVERITY_ERROR;
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH_DEVICE(device, &process->ledger) {
        for (enum growing kind = 0; kind < GROWING_KINDS; kind++)
            report_if_it_matters(search, process, find_leak_of(process, device, kind));
        for (enum growth_reason reason = GROWS_AS_LEAK + 1; reason <= GROWS_WITH_INPUTS; reason++)
            report_if_it_matters(search, process, find_growth(process, device, GROWING_BUFFERS, reason));
    }
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    if (has_cause(finding, "executables"))
        return other->rule == RULE_unbounded_rerecord ||
               (other->rule == RULE_out_of_memory && has_cause(other, "executables"));
    return !finding->cause && other->rule == RULE_out_of_memory &&
           (has_cause(other, "leak") || has_cause(other, "chain") || has_cause(other, "cycle") ||
            has_cause(other, "workspaces"));
}

static void add_onset(struct finding *finding, const struct leak_site *site)
{
    const struct process *process = finding->speaker;
    const struct frame *stack = frame_of(&process->symbols, site->holder->stack);
    SET_FIGURE(finding, SINCE, site->rise.since);
    if (!find_rise(&site->holder->stairs, process->growth.steps).bytes_per_step)
        SET_FIGURE(finding, UNTIL, site->rise.until);
    add_phase(finding,
              &(struct phase){.kind = stack->phase_frame                                         ? stack->phase
                                      : steps_are_marked(&process->steps) || !site->holder->loop ? PHASE_TRAINING
                                                                                                 : PHASE_LOOP,
                              .function = frame_of(&process->symbols, stack->phase_frame)->function,
                              .loop = site->holder->loop - 1});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct leak *leak = finding->evidence;
    double steps = steps_until_full(leak), microseconds = steps * growth_microseconds_per_step(&leak->process->growth);
    SET_FIGURE(finding, DEVICE, leak->device->index);
    if (leak->kind != GROWING_STREAMS) {
        SET_FIGURE(finding, PER_STEP, llround(leak->bytes_per_step));
        SET_FIGURE(finding, STEPS_UNTIL_FULL, saturated(steps));
        SET_FIGURE(finding, TIME_UNTIL_FULL, saturated(MIN(microseconds, 1e18)));
    }
    SET_FIGURE(finding, RUN_STEPS, leak->process->steps.step);
    SET_FIGURE(finding, CAPACITY, capacity_for(leak));
    if (limit_ahead(leak->sites.items[0].holder))
        SET_FIGURE(finding, LIMIT, limit_ahead(leak->sites.items[0].holder));
    add_onset(finding, leak->sites.items);
    add_leak_sites(finding, leak);
}

static void say_forecast(struct wording *wording, const struct finding *finding)
{
    bool on_host = has_cause(finding, "pinned");
    wording->headline =
        format("%s grows by %s a step and does not level off; the %s is full in about %s",
               on_host          ? "pinned host memory"
               : finding->cause ? "the memory of graphs' executables"
                                : "memory",
               SPELLED(finding, PER_STEP), on_host ? "host" : "device", COUNTED(finding, STEPS_UNTIL_FULL, "step"));
    say(wording, "in", "%s: over %s on %s, of %s; at this rate that is %s from the end of the trace", who(finding),
        COUNTED(finding, RUN_STEPS, "step"), on_host ? "the host" : format("device %s", SPELLED(finding, DEVICE)),
        SPELLED(finding, CAPACITY), SPELLED(finding, TIME_UNTIL_FULL));
}

static const char *harmless_headline(const struct finding *finding)
{
    for (enum growth_reason reason = GROWS_AS_LEAK + 1; reason < COUNT_OF(harmless); reason++)
        if (has_cause(finding, harmless[reason].cause))
            return harmless[reason].headline;
    return NULL;
}

static void word(const struct finding *finding, struct wording *wording)
{
    if (has_cause(finding, "streams")) {
        wording->headline = "more and more streams are made and never destroyed, and each holds memory of the driver's";
        say(wording, "in", "%s: over %s", who(finding), COUNTED(finding, RUN_STEPS, "step"));
    } else if (harmless_headline(finding)) {
        wording->headline = harmless_headline(finding);
        say(wording, "in", "%s: over %s; the device has room for about %s more", who(finding),
            COUNTED(finding, RUN_STEPS, "step"), SPELLED(finding, STEPS_UNTIL_FULL));
    } else {
        say_forecast(wording, finding);
    }
    if (FIGURE(finding, SINCE) > WARM_UP_TICKS || HAS_FIGURE(finding, UNTIL))
        say(wording, "since", "step %s%s", SPELLED(finding, SINCE),
            HAS_FIGURE(finding, UNTIL) ? format(", until its loop ended near step %s; the forecast is for a longer one",
                                                SPELLED(finding, UNTIL))
                                       : "");
    say_phase(wording, finding);
    say_leak_sites(wording, finding);
    if (HAS_FIGURE(finding, LIMIT))
        say(wording, "limit", "%s%s", COUNTED(finding, LIMIT, "item"),
            finding->cause ? "" : ", which is more than the device has room for");
}

const struct rule_code memory_growth_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
