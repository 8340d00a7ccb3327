#include "run_rules.h"

#include "findings/blame.h"
#include "findings/cures.h"
#include "findings/rule.h"
#include "summary/merge.h"

#include <fnmatch.h>

static const struct rule_code *const code_of[RULE_COUNT] = {
#define RULE(id, name, severity, summary) &id##_rule,
#include "findings/rules.def"
};

/* The pattern may be the whole path or any ending of it, with wildcards, and with or without the line. */
static bool place_matches(struct place place, const char *pattern)
{
    while (starts_with(pattern, "./"))
        pattern += 2;
    for (const char *ending = place.file; ending; ending = strchr(ending, '/') ? strchr(ending, '/') + 1 : NULL)
        if (!fnmatch(pattern, ending, 0) || !strcmp(pattern, format("%s:%lu", ending, place.line)))
            return true;
    return false;
}

static bool is_ignored(const struct finding *finding, const struct policy *policy)
{
    location_list locations = locations_of(finding);
    bool ignored = false;
    FOR_EACH(ignore, &policy->ignores) {
        if (ignore->rule != finding->rule)
            continue;
        ignored |= !ignore->file;
        for (size_t i = 0; !ignored && i < locations.count; i++)
            ignored =
                place_matches(locations.items[i].place, ignore->file) ||
                (locations.items[i].route && place_matches(locations.items[i].route->library.place, ignore->file));
    }
    RELEASE(&locations);
    return ignored;
}

static void find_in_traces(struct search search)
{
    for (search.rule = 0; search.rule < RULE_COUNT; search.rule++) {
        FOR_EACH(process, &search.job->processes) {
            if (code_of[search.rule]->find_in_process && !(*process)->is_summary)
                code_of[search.rule]->find_in_process(&search, *process);
        }
    }
}

static void explain(struct search search, struct finding *finding)
{
    search.rule = finding->rule;
    if (!finding->needs_explaining)
        return;
    if (code_of[finding->rule]->explain)
        code_of[finding->rule]->explain(&search, finding);
    fit_advice_to_libraries(finding);
    finding->needs_explaining = false;
}

finding_list findings_to_summarize(const struct job *job, const struct policy *policy)
{
    struct search search = {
        .job = job, .policy = policy, .others = &(finding_list){0}, .found = &(struct finding_set){0}};
    find_in_traces(search);
    finding_list findings = take_findings(search.found);
    FOR_EACH(finding, &findings) {
        explain(search, *finding);
    }
    return findings;
}

static bool is_superseded(const struct finding *finding, const finding_list *others)
{
    for (size_t i = 0; code_of[finding->rule]->is_superseded && i < others->count; i++)
        if (code_of[finding->rule]->is_superseded(finding, others->items[i]))
            return true;
    return false;
}

/* A finding that is ignored supersedes nothing, or it would hide a fault that the user did not excuse. */
static void admit_found(struct search search, finding_list *all, finding_list *active)
{
    finding_list found = take_findings(search.found);
    FOR_EACH(entry, &found) {
        struct finding *finding = *entry;
        if (is_superseded(finding, active))
            continue;
        explain(search, finding);
        finding->is_ignored = is_ignored(finding, search.policy);
        finding->serial = all->count;
        PUSH(all, finding);
        if (!finding->is_ignored)
            PUSH(active, finding);
    }
    RELEASE(&found);
}

static int by_rule(const void *a, const void *b)
{
    const struct finding *left = *(struct finding *const *)a, *right = *(struct finding *const *)b;
    return ORDER(left->rule, right->rule) ?: ORDER(left->serial, right->serial);
}

finding_list run_rules(const struct job *job, const struct policy *policy)
{
    finding_list all = {0}, active = {0};
    struct search search = {.job = job, .policy = policy, .others = &active, .found = &(struct finding_set){0}};
    find_in_traces(search);
    fold_summarized_findings(job, policy, search.found);
    admit_found(search, &all, &active);
    for (search.rule = 0; search.rule < RULE_COUNT; search.rule++) {
        if (code_of[search.rule]->find_in_job)
            code_of[search.rule]->find_in_job(&search);
        admit_found(search, &all, &active);
    }
    RELEASE(&active);
    SORT(&all, by_rule);
    return all;
}

static void say_worsening(struct wording *wording, const struct worsening *worse)
{
    enum unit unit = worse->now.type.unit;
    if (!worse->measure)
        say(wording, "worse", "in the baseline it was a %s", severity_name(worse->old_severity));
    else
        say(wording, "worse", "%s: %s%s, and in the baseline %s%s", worse->measure, spell(unit, worse->now.value),
            worse->steps ? format(" in %s", counted(worse->steps, "step")) : "", spell(unit, worse->before.value),
            worse->steps ? format(" in %s", counted(worse->old_steps, "step")) : "");
}

const struct wording *wording_of(const struct finding *finding)
{
    struct wording *wording = keep(sizeof *wording);
    (finding->word ?: code_of[finding->rule]->word)(finding, wording);
    say_advice(wording, finding);
    if (finding->standing == STANDING_WORSE)
        say_worsening(wording, &finding->worsening);
    say_stacks(wording, finding);
    return wording;
}
