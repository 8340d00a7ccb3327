#include "findings/rule.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(STRANDED, "stranded_bytes", BYTES);
JSON_FIGURE(STREAMS, "streams", COUNT);
TEXT_FIGURE(RESERVED, "reserved", BYTES);
TEXT_FIGURE(PEAK, "peak", BYTES);
SUBJECT(LINE, "stranded", "allocated");

/* What one stream would not have taken, as far as tensors never filled it. */
static uint64_t stranded_by(const struct process *process, const struct line_caches *line)
{
    const struct device *device = process->ledger.devices[line->device];
    if (!device)
        return 0;
    return MIN(line->most_bytes - MIN(line->most_bytes, line->most_on_one_stream),
               device->fullest.reserved - MIN(device->fullest.reserved, device->peak.allocated));
}

/* Streams that work side by side all begin in the same step. */
static void find(const struct search *search, struct process *process)
{
    const struct line_caches *worst = NULL;
    for (const struct line_caches *line = process->stream_caches.lines; line; line = line->hh.next)
        if (MIN(line->steps_with_new_stream, line->most_streams) >= STRANDING_STREAMS &&
            (!worst || stranded_by(process, line) > stranded_by(process, worst)))
            worst = line;
    if (worst && stranded_by(process, worst) >= MAX(LEAST_STRANDED, process->peak_reserved / 100 * WASTED_PERCENT))
        report(search, process,
               (struct sighting){.key = place_key(place_of_site(process, worst->site)),
                                 .weight = {stranded_by(process, worst)},
                                 .evidence = worst});
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    (void)finding;
    return other->rule == RULE_out_of_memory && has_cause(other, "other-stream");
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct line_caches *line = finding->evidence;
    const struct device *device = finding->speaker->ledger.devices[line->device];
    SET_FIGURE(finding, DEVICE, line->device);
    SET_FIGURE(finding, STRANDED, stranded_by(finding->speaker, line));
    SET_FIGURE(finding, STREAMS, line->most_streams);
    SET_FIGURE(finding, RESERVED, device->fullest.reserved);
    SET_FIGURE(finding, PEAK, device->peak.allocated);
    add_site(finding, LINE, finding->speaker, line->site);
    advise(finding, ADVICE_one_stream);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline =
        format("%s is cached for streams that take turns, and none can use another's", SPELLED(finding, STRANDED));
    say(wording, "in", "%s: device %s has %s reserved, for at most %s of tensors", who(finding),
        SPELLED(finding, DEVICE), SPELLED(finding, RESERVED), SPELLED(finding, PEAK));
    say(wording, "where", "this line took new segments on each of %s", COUNTED(finding, STREAMS, "stream"));
    say_site(wording, subject_of(finding, LINE));
}

const struct rule_code stranded_cache_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
