#include "finding.h"

const struct rule rules[RULE_COUNT] = {
#define RULE(id, name, severity, summary) {name, summary, SEVERITY_##severity},
#include "rules.def"
};

static const struct subject no_subject = {{"", ""}, "", "", "", {"", 0, ""}, "", "", NO_ROUTE, {0}};

enum rule_id rule_with_name(const char *name)
{
    enum rule_id rule = 0;
    while (rule < RULE_COUNT && strcmp(rules[rule].name, name) != 0)
        rule++;
    return rule;
}

const char *severity_name(enum severity severity)
{
    return (const char *[]){"note", "warning", "error"}[severity];
}

const struct figure *figure_with_key(const figure_list *figures, const char *key)
{
    FOR_EACH(figure, figures) {
        if (!strcmp(figure->type.key, key))
            return figure;
    }
    return NULL;
}

uint64_t figure_value(const figure_list *figures, const char *key)
{
    const struct figure *figure = figure_with_key(figures, key);
    return figure ? figure->value : 0;
}

bool has_finding(const finding_list *findings, enum rule_id rule)
{
    FOR_EACH(finding, findings) {
        if ((*finding)->rule == rule)
            return true;
    }
    return false;
}

bool has_cause(const struct finding *finding, const char *cause)
{
    return finding->cause && !strcmp(finding->cause, cause);
}

bool concerns(const struct finding *finding, const struct process *process)
{
    FOR_EACH(member, &finding->processes) {
        if (*member == process)
            return true;
    }
    return false;
}

struct subject *add_subject(struct finding *finding, struct subject_type type, const char *name)
{
    struct subject *subject = KEEP_COPY(no_subject);
    subject->type = type;
    subject->name = name;
    PUSH(&finding->subjects, subject);
    return subject;
}

struct subject *add_site(struct finding *finding, struct subject_type type, const struct process *process,
                         struct site site)
{
    struct subject *subject = add_subject(finding, type, "");
    struct summarized_site described = describe_site(process, site);
    subject->place = described.place;
    subject->route = described.route;
    subject->source = source_line(process, described.place) ?: "";
    return subject;
}

void advise(struct finding *finding, enum advice_id id)
{
    advise_with(finding, id, "");
}

void advise_with(struct finding *finding, enum advice_id id, const char *argument)
{
    PUSH(&finding->advice, (struct advice){id, argument});
}

const struct subject *subject_of(const struct finding *finding, struct subject_type type)
{
    FOR_EACH_SUBJECT(subject, finding) {
        if (is_subject(subject, type))
            return subject;
    }
    return &no_subject;
}

bool has_subject(const struct finding *finding, struct subject_type type)
{
    return subject_of(finding, type) != &no_subject;
}
