#include "findings/rule.h"

#include "evidence/leak_evidence.h"
#include "evidence/phase_evidence.h"
#include "support/saturate.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(PER_STEP, "bytes_per_step", BYTES);
JSON_FIGURE(STEPS_UNTIL_FULL, "steps_until_full", COUNT);
JSON_FIGURE(TIME_UNTIL_FULL, "microseconds_until_full", MICROSECONDS);
JSON_FIGURE(SINCE, "since_step", COUNT);
TEXT_FIGURE(UNTIL, "until_step", COUNT); /* only if its loop ended before the run did */
TEXT_FIGURE(RUN_STEPS, "run_steps", COUNT);
TEXT_FIGURE(CAPACITY, "capacity", BYTES);

/* Cached memory counts as room, since new tensors fill it first. */
static double steps_until_full(const struct leak *leak)
{
    const struct usage *usage = &leak->device->final;
    uint64_t capacity = device_capacity(leak->process, leak->device);
    uint64_t taken = MAX(usage_total(usage) - usage->parts[PART_CACHED], leak->device->peak.in_use);
    return leak->bytes_per_step && capacity ? (capacity - MIN(capacity, taken)) / leak->bytes_per_step
                                            : 2 * STEPS_THAT_MATTER;
}

/* Ranks and devices that leak at the same line share a finding, and the one that fills first speaks. */
static void find(const struct search *search, struct process *process)
{
    FOR_EACH_DEVICE(device, &process->ledger) {
        struct leak leak = find_leak(process, device);
        double steps = steps_until_full(&leak);
        if (leak.sites.count && steps <= STEPS_THAT_MATTER)
            report(search, process,
                   (struct sighting){.key = place_key(leak.sites.items[0].place),
                                     .weight = {UINT64_MAX - saturated(1000 * steps)},
                                     .evidence = KEEP_COPY(leak)});
        else
            RELEASE(&leak.sites);
    }
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    (void)finding;
    return other->rule == RULE_out_of_memory && has_cause(other, "leak");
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
    SET_FIGURE(finding, PER_STEP, llround(leak->bytes_per_step));
    SET_FIGURE(finding, STEPS_UNTIL_FULL, saturated(steps));
    SET_FIGURE(finding, TIME_UNTIL_FULL, saturated(MIN(microseconds, 1e18)));
    SET_FIGURE(finding, RUN_STEPS, leak->process->steps.step);
    SET_FIGURE(finding, CAPACITY, device_capacity(leak->process, leak->device));
    add_onset(finding, leak->sites.items);
    add_leak_sites(finding, leak);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("memory grows by %s a step and does not level off; the device is full in about %s",
                               SPELLED(finding, PER_STEP), COUNTED(finding, STEPS_UNTIL_FULL, "step"));
    say(wording, "in", "%s: over %s on device %s, of %s; at this rate that is %s from the end of the trace",
        who(finding), COUNTED(finding, RUN_STEPS, "step"), SPELLED(finding, DEVICE), SPELLED(finding, CAPACITY),
        SPELLED(finding, TIME_UNTIL_FULL));
    if (FIGURE(finding, SINCE) > WARM_UP_TICKS || HAS_FIGURE(finding, UNTIL))
        say(wording, "since", "step %s%s", SPELLED(finding, SINCE),
            HAS_FIGURE(finding, UNTIL) ? format(", until its loop ended near step %s; the forecast is for a longer one",
                                                SPELLED(finding, UNTIL))
                                       : "");
    say_phase(wording, finding);
    say_leak_sites(wording, finding);
}

const struct rule_code memory_growth_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
