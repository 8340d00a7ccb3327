#include "github.h"

#include "gate/baseline.h"
#include "output/text/outcome.h"
#include "support/words.h"
#include "workspace.h"

/* GitHub drops a summary of over 1 MiB whole. */
enum { MOST_SUMMARY_BYTES = 512 << 10 };

#define SPECIAL_IN_MESSAGE "%\r\n"
#define SPECIAL_IN_PROPERTY "%\r\n:,"

static void put_escaped(FILE *stream, const char *text, const char *special)
{
    for (; *text; text++)
        fprintf(stream, strchr(special, *text) ? "%%%02X" : "%c", *text);
}

static void annotate(FILE *stream, const char *level, struct place place, const char *title, const char *message)
{
    fprintf(stream, "::%s ", level);
    if (place.file) {
        fputs("file=", stream);
        put_escaped(stream, place.file, SPECIAL_IN_PROPERTY);
        fprintf(stream, ",line=%lu,", place.line);
    }
    fputs("title=", stream);
    put_escaped(stream, format("graphwatch %s", title), SPECIAL_IN_PROPERTY);
    fputs("::", stream);
    put_escaped(stream, message, SPECIAL_IN_MESSAGE);
    fputc('\n', stream);
}

static const char *as_lines(const string_list *list)
{
    const char *text = "";
    FOR_EACH(line, list) {
        text = format("%s%s\n", text, *line);
    }
    return text;
}

/* What the baseline has already is not the pull request's doing, so it is left to the summary. */
void write_annotations(FILE *stream, const struct outcome *outcome)
{
    if (outcome->exceptions.count)
        annotate(stream, "error", (struct place){0}, "exception", as_lines(&outcome->exceptions));
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        const char *level = finding->fails ? "error" : finding->severity == SEVERITY_NOTE ? "notice" : "warning";
        if (finding->standing != STANDING_KNOWN)
            annotate(stream, level, place_in_workspace(finding), rules[finding->rule].name,
                     format("%s\n%s", wording_of(finding)->headline, finding_details(finding)));
    }
    if (outcome->status == STATUS_INCONCLUSIVE)
        annotate(stream, "error", (struct place){0}, "inconclusive", as_lines(&outcome->why_inconclusive));
}

/* In an indented block nothing is markup, whatever a trace calls its files and kernels. Returns the bytes written. */
static size_t put_block(FILE *file, const char *heading, const char *lines)
{
    if (!*lines)
        return 0;
    fprintf(file, "### %s\n\n", heading);
    for (const char *line = lines, *end; (end = strchr(line, '\n')); line = end + 1)
        fprintf(file, "    %.*s\n", (int)(end - line), line);
    fputc('\n', file);
    return strlen(lines);
}

static void put_totals(FILE *file, const char *name, struct job_totals totals)
{
    fprintf(file, "| %s | %s | %s | %s | %s | %s | %s |\n", name, as_number(totals.steps), as_number(totals.recordings),
            as_number(totals.launches), as_percent(totals.graph_kernels, totals.graph_kernels + totals.eager_kernels),
            as_bytes(totals.peak_allocated), as_bytes(totals.peak_reserved));
}

void write_job_summary(FILE *file, const struct job *job, const struct policy *policy, const struct outcome *outcome)
{
    fprintf(file, "## graphwatch: %s\n\n%s\n\n", verdict_name(outcome->status), outcome_totals(job, outcome));
    fputs(
        "| worst process | steps | recordings | graph launches | kernels in graphs | peak allocated | peak reserved |\n"
        "|---|--:|--:|--:|--:|--:|--:|\n",
        file);
    put_totals(file, "this run", totals_of(job));
    if (policy->baseline)
        put_totals(file, "baseline", policy->baseline->totals);
    fputc('\n', file);
    size_t bytes = put_block(file, "The job died of", as_lines(&outcome->exceptions)), left_out = 0;
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        const char *standing = finding->standing ? format(" (%s)", standing_name(finding->standing)) : "";
        if (bytes > MOST_SUMMARY_BYTES)
            left_out++;
        else
            bytes += put_block(file, format("`%s`%s", finding_tag(finding), standing),
                               format("%s\n%s", wording_of(finding)->headline, finding_details(finding)));
    }
    if (left_out)
        fprintf(file, "The log has %s more.\n\n", counted(left_out, "finding"));
    put_block(file, "In the baseline, and gone", as_lines(&outcome->gone));
    put_block(file, "Why it cannot pass", as_lines(&outcome->why_inconclusive));
    put_block(file, "Notices", as_lines(&outcome->notices));
}
