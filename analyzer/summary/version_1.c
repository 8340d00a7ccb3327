/* Each sentence becomes a subject. The names of the ranks and steps are cut out of it, so that a finding which is
 * folded with other nodes' is worded with those of all. */
#include "version_1.h"

#include "findings/wording.h"

SUBJECT(HEADLINE, "version-1-headline", "");
SUBJECT(LINE, "version-1-line", ""); /* its kind is the label */

/* A file's texts have no control characters left. */
#define RANKS_GAP "\1"
#define STEPS_GAP "\2"

static const char *replace_first(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    return at ? format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)) : text;
}

static void word(const struct finding *finding, struct wording *wording)
{
    const char *ranks = who(finding), *steps = name_steps(&finding->steps);
    wording->headline = subject_of(finding, HEADLINE)->name;
    FOR_EACH_SUBJECT(line, finding) {
        if (is_subject(line, LINE))
            say(wording, line->kind, "%s",
                replace_first(replace_first(line->name, RANKS_GAP, ranks), STEPS_GAP, steps));
    }
}

static void read_lines(struct codec codec, struct finding *finding)
{
    const char *ranks = who(finding), *steps = name_steps(&finding->steps);
    for (size_t i = 0; i < code_length(codec, "lines", 0); i++) {
        struct subject *line = add_subject(finding, LINE, "");
        code_text(code_item(codec, "lines", i), "label", &line->kind);
        code_text(code_item(codec, "lines", i), "text", &line->name);
        bool is_in = !strcmp(line->kind, "in");
        if (is_in)
            line->name = replace_first(line->name, ranks, RANKS_GAP);
        if (finding->steps.count && (is_in || !strcmp(line->kind, "when")))
            line->name = replace_first(line->name, steps, STEPS_GAP);
    }
}

static void read_figure(struct codec codec, struct figure *figure)
{
    code_text(codec, "name", &figure->type.key);
    code_number(codec, "value", &figure->value);
    figure->type.in_json = true;
    figure->type.unit = strstr(figure->type.key, "bytes")          ? UNIT_BYTES
                        : strstr(figure->type.key, "microseconds") ? UNIT_MICROSECONDS
                                                                   : UNIT_COUNT;
}

void read_finding_of_version_1(struct codec codec, struct finding *finding)
{
    finding->word = word;
    code_text(codec, "headline", &add_subject(finding, HEADLINE, "")->name);
    read_lines(codec, finding);
    for (size_t i = 0; i < code_length(codec, "locations", 0); i++) {
        struct subject *location = add_subject(finding, (struct subject_type){"version-1-location", ""}, "");
        code_text(code_item(codec, "locations", i), "role", &location->type.role);
        code_place(code_item(codec, "locations", i), "place", &location->place);
    }
    CODE_LIST(codec, "figures", finding->figures, read_figure);
    FOR_EACH(figure, &finding->figures) {
        figure->type.unit = finding->rule == RULE_memory_budget ? UNIT_BYTES : figure->type.unit;
    }
}

void drop_repeats_of_version_1(finding_list *findings)
{
    bool died = false;
    size_t kept = 0;
    FOR_EACH(finding, findings) {
        bool ran_out = (*finding)->rule == RULE_out_of_memory;
        if (!(ran_out && died && has_cause(*finding, "recovered")))
            findings->items[kept++] = *finding;
        died |= ran_out && (*finding)->severity == SEVERITY_ERROR;
    }
    findings->count = kept;
}
