/* What a rule is made of. */
#pragma once

#include "fold.h"
#include "policy.h"
#include "wording.h"

struct search {
    enum rule_id rule;
    const struct job *job;
    const struct policy *policy;
    const finding_list *others; /* the findings so far, less those that are ignored */
    struct finding_set *found;
};

struct rule_code {
    /* A rule has one of these two. The first needs the trace, so summaries store its findings. It must be cheap, and
     * leave the rest to `explain`. The second runs after all of those, on traces and summaries alike. */
    void (*find_in_process)(const struct search *search, struct process *process);
    void (*find_in_job)(const struct search *search);
    /* Fills in the cause, figures, subjects and advice of the finding that speaks for the rest. */
    void (*explain)(const struct search *search, struct finding *finding);
    /* Makes the sentences, from the finding alone. */
    void (*word)(const struct finding *finding, struct wording *wording);
    /* Whether `other`, of an earlier rule or more severe, already says it. `finding` may not be explained yet. */
    bool (*is_superseded)(const struct finding *finding, const struct finding *other);
};

#define RULE(id, name, severity, summary) extern const struct rule_code id##_rule;
#include "rules.def"

/* What a rule has seen in a process, before it is folded. */
struct sighting {
    uint64_t key, weight[2];
    const char *cause;
    const void *evidence; /* it must last: see KEEP_COPY */
    number_list steps;
};

/* Returns the finding that it is now part of. */
static inline struct finding *report(const struct search *search, struct process *process, struct sighting sighting)
{
    return fold_finding(search->found, &(struct finding){.rule = search->rule,
                                                         .severity = rules[search->rule].severity,
                                                         .cause = sighting.cause,
                                                         .key = sighting.key,
                                                         .weight = {sighting.weight[0], sighting.weight[1]},
                                                         .speaker = process,
                                                         .repeats = 1,
                                                         .steps = sighting.steps,
                                                         .evidence = sighting.evidence,
                                                         .needs_explaining = true});
}
