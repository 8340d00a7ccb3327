#include "findings/rule.h"

#include "evidence/name_evidence.h"

JSON_FIGURE(TIMES, "times", COUNT);
TEXT_FIGURE(FIRST_STEP, "first_step", COUNT);
TEXT_FIGURE(RECORDING, "recording", COUNT);
TEXT_FIGURE(BYTES, "bytes", BYTES);
SUBJECT(ALLOCATED, "allocated", "allocated");
SUBJECT(CAPTURED, "captured", "captured");
SUBJECT(OVERWRITING, "overwriting-replay", "cause");
SUBJECT(NEEDING, "needing-replay", "replayed");
TENSOR_SUBJECT(OVERWRITTEN, "overwritten");

static const struct {
    const char *cause, *headline;
    enum advice_id advice;
} kinds[] = {
    [CONFLICT_LOST] = {"output-lost", "a graph's output is overwritten by another of its pool before anything reads it",
                       ADVICE_use_output_first},
    [CONFLICT_READ_LATE] = {"read-late", "a graph's output is read after another of its pool has overwritten it",
                            ADVICE_use_output_first},
    [CONFLICT_OUT_OF_ORDER] = {"out-of-order",
                               "graphs that share a pool run out of order, so one overwrites what another needs",
                               ADVICE_replay_in_order},
    [CONFLICT_AT_ONCE] = {"at-once", "graphs that use the same blocks of a pool are replayed at once, on two streams",
                          ADVICE_replay_in_turn}};

/* Programs replay each graph once to warm it up, and want none of those results. */
static void find(const struct search *search, struct process *process)
{
    const struct pool_conflicts *conflicts = &process->pool_conflicts;
    for (enum conflict_kind kind = 0; kind < CONFLICT_KINDS; kind++) {
        const struct pool_conflict *conflict = &conflicts->found[kind];
        if (conflict->times &&
            (kind != CONFLICT_LOST || 100 * conflict->times >= LOST_OUTPUTS_PERCENT * conflicts->turns))
            report(search, process,
                   (struct sighting){
                       .weight = {conflict->is_proved, kind}, .cause = kinds[kind].cause, .evidence = conflict});
    }
}

static void add_replay(struct finding *finding, struct subject_type type, const struct replay *replay)
{
    struct subject *subject = add_site(finding, type, finding->speaker, replay->site);
    if (replay->recording)
        SET_FIGURE(subject, RECORDING, replay->recording->id);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct pool_conflict *conflict = finding->evidence;
    const struct recording *overwriting = conflict->overwriting.recording;
    finding->severity = conflict->is_proved ? SEVERITY_ERROR : SEVERITY_WARNING;
    SET_FIGURE(finding, TIMES, conflict->times);
    SET_FIGURE(finding, FIRST_STEP, MAX(conflict->overwriting.step, 1));
    if (conflict->block) {
        struct subject *block = add_site(finding, ALLOCATED, finding->speaker, conflict->block->site);
        SET_FIGURE(block, BYTES, conflict->block->size);
        SET_FIGURE(block, RECORDING, conflict->block->maker->id);
        add_tensor(finding, OVERWRITTEN, conflict->block->name);
    }
    add_replay(finding, OVERWRITING, &conflict->overwriting);
    add_replay(finding, NEEDING, &conflict->needing);
    add_site(finding, CAPTURED, finding->speaker, (struct site){overwriting->stack, overwriting->context});
    advise(finding, kinds[finding->weight[1]].advice);
}

static void say_story(struct wording *wording, const struct finding *finding)
{
    const struct subject *block = subject_of(finding, ALLOCATED), *needing = subject_of(finding, NEEDING);
    if (has_subject(finding, OVERWRITTEN))
        say(wording, "what", "%s", cite_tensor(subject_of(finding, OVERWRITTEN)));
    say(wording, "story", "recording %s leaves a result in %s allocated at", SPELLED(block, RECORDING),
        SPELLED(block, BYTES));
    say_site(wording, block);
    say(wording, "", "recording %s has a tensor of its own there, and is replayed at",
        SPELLED(subject_of(finding, OVERWRITING), RECORDING));
    say_site(wording, subject_of(finding, OVERWRITING));
    if (has_cause(finding, kinds[CONFLICT_LOST].cause))
        say(wording, "", "with no kernel or copy since the replay at");
    else if (HAS_FIGURE(needing, RECORDING))
        say(wording, "", "recording %s then reads it, replayed at", SPELLED(needing, RECORDING));
    else
        say(wording, "", "a copy then reads it, at");
    say_site(wording, needing);
}

static void word(const struct finding *finding, struct wording *wording)
{
    for (enum conflict_kind kind = 0; kind < CONFLICT_KINDS; kind++)
        if (!kind || has_cause(finding, kinds[kind].cause))
            wording->headline = kinds[kind].headline;
    say(wording, "in", "%s: %s, from step %s on", who(finding), COUNTED(finding, TIMES, "time"),
        SPELLED(finding, FIRST_STEP));
    if (has_subject(finding, ALLOCATED)) {
        say_story(wording, finding);
    } else {
        say(wording, "story", "recording %s is replayed at", SPELLED(subject_of(finding, NEEDING), RECORDING));
        say_site(wording, subject_of(finding, NEEDING));
        say(wording, "", "no event or wait lies between that and recording %s, replayed at",
            SPELLED(subject_of(finding, OVERWRITING), RECORDING));
        say_site(wording, subject_of(finding, OVERWRITING));
    }
    say(wording, "graph", "recording %s was captured at %s", SPELLED(subject_of(finding, OVERWRITING), RECORDING),
        cite(subject_of(finding, CAPTURED)));
    if (finding->severity != SEVERITY_ERROR)
        say(wording, "risk", "%s, so this is no proof",
            has_cause(finding, kinds[CONFLICT_LOST].cause) ? "which tensors later kernels read is not recorded"
                                                           : "a kernel outside graphs may have filled it again");
}

const struct rule_code pool_conflict_rule = {.find_in_process = find, .explain = explain, .word = word};
