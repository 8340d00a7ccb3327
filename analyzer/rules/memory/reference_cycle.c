#include "findings/rule.h"

JSON_FIGURE(DEVICE, "device", ID);
JSON_FIGURE(GARBAGE, "garbage_bytes", BYTES);
JSON_FIGURE(COLLECTIONS, "collections", COUNT);
TEXT_FIGURE(PEAK, "peak", BYTES);
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(BLOCKS, "blocks", COUNT);
SUBJECT(HEAP, "garbage", "allocated");

static void find(const struct search *search, struct process *process)
{
    const struct garbage *garbage = &process->garbage;
    const struct garbage_heap *heap = &garbage->largest_heap;
    if (garbage->most_bytes >= MAX(LEAST_GARBAGE, process->peak_allocated / 100 * WASTED_PERCENT))
        report(search, process,
               (struct sighting){.key = place_key(place_of_stack(process, heap->stack, heap->context)),
                                 .weight = {garbage->most_bytes}});
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    (void)finding;
    return other->rule == RULE_out_of_memory && has_cause(other, "cycle");
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct garbage *garbage = &finding->speaker->garbage;
    const struct garbage_heap *heap = &garbage->largest_heap;
    SET_FIGURE(finding, DEVICE, heap->device);
    SET_FIGURE(finding, GARBAGE, garbage->most_bytes);
    SET_FIGURE(finding, COLLECTIONS, garbage->collections);
    SET_FIGURE(finding, PEAK, finding->speaker->peak_allocated);
    struct subject *site = add_site(finding, HEAP, finding->speaker, (struct site){heap->stack, heap->context});
    SET_FIGURE(site, BYTES, heap->bytes);
    SET_FIGURE(site, BLOCKS, heap->blocks);
    advise(finding, ADVICE_break_cycle);
}

static void word(const struct finding *finding, struct wording *wording)
{
    const struct subject *heap = subject_of(finding, HEAP);
    wording->headline =
        format("up to %s of tensors are freed only when Python's garbage collector runs", SPELLED(finding, GARBAGE));
    say(wording, "in", "%s: %s on device %s; the peak of all tensors is %s", who(finding),
        COUNTED(finding, COLLECTIONS, "collection"), SPELLED(finding, DEVICE), SPELLED(finding, PEAK));
    say(wording, "freed", "%s in %s at once, allocated at", SPELLED(heap, BYTES), COUNTED(heap, BLOCKS, "block"));
    say_site(wording, heap);
    say(wording, "cause", "a reference cycle keeps them after their last use");
}

const struct rule_code reference_cycle_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
