#include "text.h"

#include "outcome.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { LABEL_WIDTH = 7 };

static const char *label_of(const struct finding_line *line)
{
    return format("%-*s", LABEL_WIDTH, *line->label ? format("%s:", line->label) : "");
}

const char *finding_details(const struct finding *finding)
{
    const struct wording *wording = wording_of(finding);
    const char *text = "";
    FOR_EACH(line, &wording->lines) {
        text = format("%s  %s%s\n", text, label_of(line), line->text);
    }
    return text;
}

const char *finding_tag(const struct finding *finding)
{
    return format("%s[%s]", severity_name(finding->severity), rules[finding->rule].name);
}

/* What the baseline has already gets one line, so that what is new stands out. */
static void print_finding(const struct finding *finding)
{
    static const enum style styles[] = {STYLE_CYAN, STYLE_YELLOW, STYLE_RED};
    const struct wording *wording = wording_of(finding);
    if (finding->standing == STANDING_KNOWN) {
        printf("%s %s: %s\n", styled(STYLE_DIM, "known:"), finding_tag(finding), wording->headline);
        return;
    }
    printf("%s: %s\n", styled(styles[finding->severity], finding_tag(finding)), styled(STYLE_BOLD, wording->headline));
    FOR_EACH(line, &wording->lines) {
        printf("  %s%s\n", styled(strcmp(line->label, "help") ? STYLE_BOLD : STYLE_GREEN, label_of(line)), line->text);
    }
    putchar('\n');
}

static const char *count_findings(const struct outcome *outcome)
{
    uint64_t counts[SEVERITY_ERROR + 1] = {0}, known = 0;
    bool lesser_fails = false;
    FOR_EACH(finding, &outcome->findings) {
        known += (*finding)->standing == STANDING_KNOWN;
        counts[(*finding)->severity] += (*finding)->standing != STANDING_KNOWN;
        lesser_fails |= (*finding)->fails && (*finding)->severity != SEVERITY_ERROR;
    }
    const char *text = "";
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--)
        if (counts[severity])
            text = format("%s%s%s", text, *text ? ", " : "", counted(counts[severity], severity_name(severity)));
    text = *text ? text : known ? "no new findings" : "no findings";
    text = lesser_fails && !counts[SEVERITY_ERROR] ? format("%s, under --fail-on", text) : text;
    text = known ? format("%s, %s known", text, as_number(known)) : text;
    return outcome->ignored ? format("%s, %s ignored", text, as_number(outcome->ignored)) : text;
}

const char *outcome_totals(const struct job *job, const struct outcome *outcome)
{
    uint64_t recordings = 0, launches = 0, steps = 0;
    FOR_EACH(process, &job->processes) {
        recordings += (*process)->history.recordings.count;
        launches += (*process)->launches;
        steps = MAX(steps, (*process)->steps.step);
    }
    return format("%s (%s, %s, %s, %s)", count_findings(outcome), counted(job->processes.count, "process"),
                  counted(steps, "step"), counted(recordings, "recording"), counted(launches, "graph launch"));
}

void print_outcome(const struct job *job, const struct outcome *outcome)
{
    FOR_EACH(exception, &outcome->exceptions) {
        printf("%s %s\n%s", styled(STYLE_RED, "exception:"), *exception,
               exception == &LAST(&outcome->exceptions) ? "\n" : "");
    }
    for (int known = 0; known <= 1; known++) {
        FOR_EACH(finding, &outcome->findings) {
            if (((*finding)->standing == STANDING_KNOWN) == known)
                print_finding(*finding);
        }
    }
    FOR_EACH(gone, &outcome->gone) {
        printf("%s %s\n", styled(STYLE_GREEN, "gone:"), *gone);
    }
    FOR_EACH(notice, &outcome->notices) {
        printf("%s %s\n", styled(STYLE_CYAN, "notice:"), *notice);
    }
    enum style style = outcome->status == STATUS_PASS   ? STYLE_GREEN
                       : outcome->status == STATUS_FAIL ? STYLE_RED
                                                        : STYLE_YELLOW;
    printf("%s: %s\n", styled(style, verdict_name(outcome->status)), outcome_totals(job, outcome));
    FOR_EACH(reason, &outcome->why_inconclusive) {
        printf("  %s\n", *reason);
    }
}
