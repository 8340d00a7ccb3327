#include "text.h"

#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { LABEL_WIDTH = 7 };

static void print_finding(const struct finding *finding)
{
    static const enum style styles[] = {STYLE_CYAN, STYLE_YELLOW, STYLE_RED};
    const struct rule *rule = &rules[finding->rule];
    printf("%s: %s\n",
           styled(styles[finding->severity], format("%s[%s]", severity_name(finding->severity), rule->name)),
           styled(STYLE_BOLD, finding->headline));
    FOR_EACH(line, &finding->lines) {
        const char *label = format("%-*s", LABEL_WIDTH, *line->label ? format("%s:", line->label) : "");
        printf("  %s%s\n", styled(strcmp(line->label, "help") ? STYLE_BOLD : STYLE_GREEN, label), line->text);
    }
    putchar('\n');
}

static const char *count_findings(const struct outcome *outcome)
{
    const char *text = "";
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
        uint64_t count = 0;
        FOR_EACH(finding, &outcome->findings) {
            count += (int)(*finding)->severity == severity;
        }
        if (count)
            text = format("%s%s%s", text, *text ? ", " : "", counted(count, severity_name(severity)));
    }
    text = *text ? text : "no findings";
    return outcome->ignored ? format("%s, %s ignored", text, as_number(outcome->ignored)) : text;
}

void print_outcome(const struct job *job, const struct outcome *outcome)
{
    FOR_EACH(finding, &outcome->findings) {
        print_finding(*finding);
    }
    FOR_EACH(notice, &outcome->notices) {
        printf("%s %s\n", styled(STYLE_CYAN, "notice:"), *notice);
    }
    uint64_t recordings = 0, launches = 0, steps = 0;
    FOR_EACH(process, &job->processes) {
        recordings += (*process)->history.recordings.count;
        launches += (*process)->launches;
        steps = MAX(steps, (*process)->steps.step);
    }
    enum style style = outcome->status == STATUS_PASS   ? STYLE_GREEN
                       : outcome->status == STATUS_FAIL ? STYLE_RED
                                                        : STYLE_YELLOW;
    printf("%s: %s (%s, %s, %s, %s)\n", styled(style, verdict_name(outcome->status)), count_findings(outcome),
           counted(job->processes.count, "process"), counted(steps, "step"), counted(recordings, "recording"),
           counted(launches, "graph launch"));
    FOR_EACH(doubt, &outcome->doubts) {
        printf("  %s\n", *doubt);
    }
}
