#include "finding.h"

#include "support/words.h"

#include <stdarg.h>
#include <stdio.h>

const struct rule rules[RULE_COUNT] = {
#define RULE(id, name, severity, summary) {name, summary, SEVERITY_##severity},
#include "rules.def"
};

enum rule_id rule_named(const char *name)
{
    const char *names = "";
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++) {
        if (!strcmp(rules[rule].name, name))
            return rule;
        names = format("%s%s%s", names, rule ? ", " : "", rules[rule].name);
    }
    fatal("there is no rule '%s'; the rules are %s", name, names);
}

const char *severity_name(enum severity severity)
{
    return (const char *[]){"note", "warning", "error"}[severity];
}

struct finding *finding_add(finding_list *findings, enum rule_id rule, const char *cause)
{
    struct finding *finding = keep(sizeof *finding);
    *finding = (struct finding){.rule = rule, .severity = rules[rule].severity, .cause = cause};
    PUSH(findings, finding);
    return finding;
}

bool has_finding(const finding_list *findings, enum rule_id rule)
{
    FOR_EACH(finding, findings) {
        if ((*finding)->rule == rule)
            return true;
    }
    return false;
}

const char *name_steps(const number_list *steps)
{
    return as_ranges("step", steps, 6);
}

void finding_include(struct finding *finding, struct process *process)
{
    if (!finding->processes.count || LAST(&finding->processes) != process)
        PUSH(&finding->processes, process);
}

void finding_at(finding_list *findings, enum rule_id rule, struct process *process, struct place place,
                const void *subject)
{
    struct finding *finding = NULL;
    FOR_EACH(known, findings) {
        finding = (*known)->rule == rule && same_place((*known)->place, place) ? *known : finding;
    }
    if (!finding) {
        finding = finding_add(findings, rule, NULL);
        finding->place = place;
        finding->key = place_key(place);
        finding->subject = subject;
    }
    finding_include(finding, process);
    finding->count += finding->processes.count == 1;
}

void finding_line(struct finding *finding, const char *label, const char *text_format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, text_format);
    vsnprintf(text, sizeof text, text_format, arguments);
    va_end(arguments);
    PUSH(&finding->lines, (struct finding_line){label, printable(text, strlen(text))});
}

void finding_figure(struct finding *finding, const char *name, uint64_t value)
{
    PUSH(&finding->figures, (struct figure){name, value});
}

const char *finding_cite(struct finding *finding, const char *role, const struct process *process, struct place place)
{
    bool noted = false;
    FOR_EACH(location, &finding->locations) {
        noted |= same_place(location->place, place) && !strcmp(location->role, role);
    }
    if (!noted && *place.file)
        PUSH(&finding->locations, (struct location){role, place});
    const char *source = source_line(process, place);
    return source ? format("%s  %s", place_name(place), source) : place_name(place);
}

void finding_point_to(struct finding *finding, const char *role, const struct process *process, uint32_t stack,
                      uint32_t context)
{
    finding_line(finding, "", "  %s", finding_cite(finding, role, process, own_place(process, stack, context)));
    const char *callers = own_callers(process, stack, context);
    if (callers)
        finding_line(finding, "", "  called from %s", callers);
}
