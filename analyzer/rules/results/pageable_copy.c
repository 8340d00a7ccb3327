#include "findings/rule.h"

SUBJECT(COPY, "copy", "captured");
TEXT_FIGURE(BYTES, "bytes", BYTES);
TEXT_FIGURE(IS_SOURCE, "host_is_source", FLAG);

static void find(const struct search *search, struct process *process)
{
    FOR_EACH(copy, &process->failures.pageable_copies) {
        report(search, process,
               (struct sighting){.key = place_key(place_of_site(process, copy->site)), .evidence = copy});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct pageable_copy *copy = finding->evidence;
    SET_FIGURE(finding, BYTES, copy->bytes);
    SET_FIGURE(finding, IS_SOURCE, copy->is_source);
    add_site(finding, COPY, finding->speaker, copy->site);
    advise(finding, process_uses_pytorch(finding->speaker) ? ADVICE_pin_tensor : ADVICE_pin_buffer);
}

static void word(const struct finding *finding, struct wording *wording)
{
    bool is_source = FIGURE(finding, IS_SOURCE);
    wording->headline =
        format("a graph copies %s %s pageable host memory", SPELLED(finding, BYTES), is_source ? "from" : "to");
    say(wording, "in", "%s, captured at", who(finding));
    say_site(wording, subject_of(finding, COPY));
    say(wording, "note", "every replay %s that address again, and CUDA cannot tell if the buffer is gone",
        is_source ? "reads" : "writes");
}

const struct rule_code pageable_copy_rule = {.find_in_process = find, .explain = explain, .word = word};
