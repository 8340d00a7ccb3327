#include "findings/rule.h"

#include "analysis/loops.h"
#include "model/graphs/compare.h"

JSON_FIGURE(LIMIT, "limit", COUNT);
JSON_FIGURE(EXCESS, "excess", COUNT);
SUBJECT(FIRST_OVER, "first-over", "recorded"); /* its name says what differs in it */
TEXT_FIGURE(RECORDING, "recording", COUNT);

/* `is_late` tells the two budgets apart. The rank with the largest excess speaks. */
static void check_budget(const struct search *search, struct process *process, bool is_late, uint64_t limit)
{
    const char *cause = is_late ? "late" : "count";
    struct sighting sighting = {.key = hash_string(cause), .cause = cause};
    FOR_EACH(recording, &process->history.recordings) {
        if ((is_late ? (*recording)->step : (*recording)->id) <= limit)
            continue;
        sighting.evidence = sighting.evidence ?: *recording;
        sighting.weight[0]++;
        PUSH(&sighting.steps, (*recording)->step);
    }
    if (sighting.evidence)
        report(search, process, sighting);
    RELEASE(&sighting.steps);
}

static void find(const struct search *search, struct process *process)
{
    check_budget(search, process, false, search->policy->max_recordings);
    check_budget(search, process, true, search->policy->no_recordings_after);
}

static void explain(const struct search *search, struct finding *finding)
{
    const struct recording *recording = finding->evidence;
    SET_FIGURE(finding, LIMIT,
               has_cause(finding, "late") ? search->policy->no_recordings_after : search->policy->max_recordings);
    SET_FIGURE(finding, EXCESS, finding->weight[0]);
    struct subject *first =
        add_site(finding, FIRST_OVER, finding->speaker, (struct site){recording->stack, recording->context});
    first->name = describe_difference(recording);
    SET_FIGURE(first, RECORDING, recording->id);
}

static void word(const struct finding *finding, struct wording *wording)
{
    uint64_t limit = FIGURE(finding, LIMIT), excess = FIGURE(finding, EXCESS);
    const struct subject *first = subject_of(finding, FIRST_OVER);
    if (has_cause(finding, "late"))
        wording->headline = format("%s after step %s, and --no-recordings-after allows none",
                                   counted(excess, "recording"), as_number(limit));
    else
        wording->headline = format("%s in one process, and --max-recordings allows %s",
                                   counted(limit + excess, "recording"), as_number(limit));
    say(wording, "in", "%s, at %s", who(finding), name_steps(&finding->steps));
    say(wording, "first", "recording %s: %s", SPELLED(first, RECORDING), first->name);
    say(wording, "", "%s", cite(first));
    say_deeper_lines(wording, first);
}

const struct rule_code recording_budget_rule = {.find_in_process = find, .explain = explain, .word = word};
