#include "findings/rule.h"

#include "analysis/leaks.h"
#include "analysis/rate.h"
#include "support/saturate.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(POOLS, "pools", COUNT);
JSON_FIGURE(HELD, "pool_bytes", BYTES);
JSON_FIGURE(NEEDED, "needed_bytes", BYTES);
TEXT_FIGURE(PER_STEP, "bytes_per_step", BYTES);
TEXT_FIGURE(CAPTURES, "captures", COUNT);
SUBJECT(LARGEST_GROWTH, "largest-growth", "recorded");
SUBJECT(PASSED_OVER, "passed-over", "allocated");
TEXT_FIGURE(BYTES, "bytes", BYTES);

struct pool_summary {
    const struct device *device;
    uint64_t pools, captures, larger_than_before;
    const struct pool_growth *largest;
    uint64_t passed_over_bytes;
    const struct pool *passing_over; /* the one that does so most */
    double late_bytes_per_step;      /* 0 unless the growth never stops */
};

static struct pool_summary summarize(const struct process *process, const struct device *device)
{
    struct pool_summary summary = {.device = device};
    FOR_EACH(pool, &process->pools.all) {
        if ((*pool)->merged_into || (*pool)->device != device->index)
            continue;
        summary.pools++;
        summary.passed_over_bytes += MIN((*pool)->passed_over_bytes, (*pool)->peak_bytes);
        if (!summary.passing_over || (*pool)->passed_over_bytes > summary.passing_over->passed_over_bytes)
            summary.passing_over = *pool;
    }
    number_list steps = {0};
    uint64_t late_bytes = 0, previous = 0;
    FOR_EACH(growth, &process->pools.growth) {
        if (growth->pool->device != device->index || !growth->raised_peak)
            continue;
        PUSH(&steps, growth->step);
        late_bytes += 2 * growth->step > process->steps.step ? growth->bytes : 0;
        summary.larger_than_before += summary.captures++ && growth->bytes > previous;
        previous = growth->bytes;
        summary.largest = summary.largest && summary.largest->bytes >= growth->bytes ? summary.largest : growth;
    }
    struct rate rate = rate_of(&steps, process->steps.step);
    RELEASE(&steps);
    double per_step = 2.0 * late_bytes / MAX(process->steps.step, 1);
    /* Trials of rising size each raise the peak too, but give their pools back. */
    if (2 * device->pools_at_last_launch >= late_bytes && rate.late >= LATE_POOL_GROWTH_STEPS && rate_is_kept(&rate) &&
        rate_goes_on(&rate) && per_step * STEPS_THAT_MATTER >= device_capacity(process, device))
        summary.late_bytes_per_step = per_step;
    return summary;
}

static bool is_excessive(const struct pool_summary *summary)
{
    uint64_t held = summary->device->pools_at_last_launch, needed = summary->device->peak_pool_tensors;
    return summary->captures > 1 && held >= POOL_EXCESS_FACTOR * needed && held - needed >= POOL_EXCESS_BYTES;
}

static bool is_held_back(const struct pool_summary *summary)
{
    uint64_t held = summary->device->pools_at_last_launch, needed = summary->device->peak_pool_tensors;
    return summary->largest && MIN(summary->passed_over_bytes, held - MIN(held, needed)) >=
                                   MAX(POOL_EXCESS_BYTES, held / 100 * WASTED_PERCENT);
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH_DEVICE(device, &process->ledger) {
        struct pool_summary summary = summarize(process, device);
        if (summary.late_bytes_per_step || is_excessive(&summary) || is_held_back(&summary))
            report(search, process,
                   (struct sighting){.weight = {saturated(summary.late_bytes_per_step), device->pools_at_last_launch},
                                     .evidence = KEEP_COPY(summary)});
    }
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    (void)finding;
    return other->rule == RULE_out_of_memory &&
           (has_cause(other, "pool-per-graph") || has_cause(other, "record-stream"));
}

static void advise_on_excess(struct finding *finding, const struct pool_summary *summary)
{
    if (is_held_back(summary)) {
        struct subject *blocks =
            add_site(finding, PASSED_OVER, finding->speaker, summary->passing_over->passed_over_site);
        SET_FIGURE(blocks, BYTES, summary->passed_over_bytes);
        advise(finding, ADVICE_join_without_record_stream);
    }
    if (!is_excessive(summary))
        return;
    if (summary->pools > 1 && !frame_of(&finding->speaker->symbols, summary->largest->stack)->in_cudagraph_trees)
        advise(finding, ADVICE_share_pool);
    /* A shared pool that grows with every capture is never seen to be shared, so this is said for both. */
    if (2 * summary->larger_than_before >= summary->captures - 1 || summary->pools == 1)
        advise(finding, ADVICE_largest_shape_first);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct pool_summary *summary = finding->evidence;
    bool endless = summary->late_bytes_per_step;
    finding->severity = endless ? SEVERITY_ERROR : SEVERITY_WARNING;
    finding->cause = endless ? "unbounded" : "excess";
    SET_FIGURE(finding, DEVICE, summary->device->index);
    SET_FIGURE(finding, POOLS, summary->pools);
    SET_FIGURE(finding, HELD, summary->device->pools_at_last_launch);
    SET_FIGURE(finding, NEEDED, summary->device->peak_pool_tensors);
    SET_FIGURE(finding, PER_STEP, saturated(summary->late_bytes_per_step));
    SET_FIGURE(finding, CAPTURES, summary->captures);
    struct subject *largest = add_site(finding, LARGEST_GROWTH, finding->speaker,
                                       (struct site){summary->largest->stack, summary->largest->context});
    SET_FIGURE(largest, BYTES, summary->largest->bytes);
    if (endless)
        advise(finding, ADVICE_fixed_set_of_graphs);
    else
        advise_on_excess(finding, summary);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *largest = subject_of(finding, LARGEST_GROWTH);
    if (has_cause(finding, "unbounded"))
        wording->headline = format("graph pools grow by %s a step, and have not stopped at %s",
                                   SPELLED(finding, PER_STEP), SPELLED(finding, HELD));
    else
        wording->headline = format("graph pools hold %s, though at most %s of that is in use at once",
                                   SPELLED(finding, HELD), SPELLED(finding, NEEDED));
    say(wording, "in", "%s: device %s has %s, grown by %s", who(finding), SPELLED(finding, DEVICE),
        COUNTED(finding, POOLS, "pool"), COUNTED(finding, CAPTURES, "capture"));
    say(wording, "where", "the largest growth, %s, came from", SPELLED(largest, BYTES));
    say_site(wording, largest);
    if (!has_subject(finding, PASSED_OVER))
        return;
    say(wording, "why", "%s was taken while blocks lay free, as happens to tensors marked with record_stream, from",
        SPELLED(subject_of(finding, PASSED_OVER), BYTES));
    say_site(wording, subject_of(finding, PASSED_OVER));
}

const struct rule_code pool_growth_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
