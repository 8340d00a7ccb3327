/* Models that no trace gave, for the tests of the code that judges them. All of it lasts, as the analyzer's own does.
 */
#pragma once

#include "findings/rule.h"

/* Stack N is line N of the user's job.py. */
static inline struct process *new_process(void)
{
    struct process *process = keep(sizeof *process);
    process->trace.header.ending = ENDING_EXIT;
    process->symbols.id_limit = TRACE_MAX_ID;
    PUSH(&process->symbols.frames, unknown_frame);
    for (uint32_t id = 1; id <= 3; id++)
        PUSH(&process->symbols.frames, (struct frame){.defined = true,
                                                      .id = id,
                                                      .file = "job.py",
                                                      .function = "train",
                                                      .line = id,
                                                      .owner = OWNER_USER,
                                                      .own_frame = id,
                                                      .python_frame = id});
    return process;
}

static inline struct job *job_of(struct process *process)
{
    struct job *job = keep(sizeof *job);
    PUSH(&job->processes, process);
    return job;
}

static inline struct finding *new_finding(struct process *speaker)
{
    struct finding *finding = keep(sizeof *finding);
    finding->speaker = speaker;
    PUSH(&finding->processes, speaker);
    return finding;
}

/* The rule's first finding, explained; or NULL. */
static inline struct finding *finding_by(const struct rule_code *rule, struct process *process,
                                         const struct baseline *baseline)
{
    struct policy policy = {.baseline = baseline, .tolerance = NO_LIMIT};
    struct search search = {0, job_of(process), &policy, &(finding_list){0}, &(struct finding_set){0}};
    if (rule->find_in_process)
        rule->find_in_process(&search, process);
    else
        rule->find_in_job(&search);
    finding_list found = take_findings(search.found);
    struct finding *first = found.count ? found.items[0] : NULL;
    RELEASE(&found);
    if (first && rule->explain)
        rule->explain(&search, first);
    return first;
}

static inline size_t count_subjects(const struct finding *finding, const char *key)
{
    size_t count = 0;
    FOR_EACH_SUBJECT(subject, finding) {
        count += !strcmp(subject->type.key, key);
    }
    return count;
}
