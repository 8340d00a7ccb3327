/* The top of the page: the verdict, what ran, and the findings. */
#include "page.h"

#include "output/text/outcome.h"
#include "output/text/text.h"
#include "support/words.h"

enum { MOST_FINDINGS = 100, MOST_LINES = 200, MOST_REMARKS = 50 };

static void put_remarks(const struct page *page, const char *kind, const string_list *remarks)
{
    for (size_t i = 0; i < MIN(remarks->count, page_limit(page, MOST_REMARKS)); i++)
        put(page, "<p class=\"remark\"><b>%s</b> %s</p>\n", kind, remarks->items[i]);
}

void put_heading(const struct page *page)
{
    const struct job *job = page->job;
    const char *verdict = verdict_name(page->outcome->status);
    put(page, "<header><h1>graphwatch <span class=\"verdict %s\">%s</span></h1><p>%s</p></header>\n", verdict, verdict,
        outcome_totals(job, page->outcome));
    put(page, "<dl class=\"setup\">");
    field_list fields = describe_setup(job->processes.items[0]);
    if (job->run)
        PUSH(&fields, (struct property){"run", job->run_summaries.items[job->run - 1]});
    FOR_EACH(field, &fields) {
        put(page, "<dt>%s</dt><dd>%s</dd>", field->key, field->value);
    }
    RELEASE(&fields);
    put(page, "</dl>\n");
}

static void put_finding(const struct page *page, const struct finding *finding)
{
    const struct wording *wording = wording_of(finding);
    const char *severity = severity_name(finding->severity);
    put(page, "<article class=\"finding %s\"><h3><span class=\"tag\">%s%s</span> %s</h3><dl>", severity,
        finding->standing == STANDING_KNOWN ? "known: " : "", finding_tag(finding), wording->headline);
    size_t lines = MIN(wording->lines.count, page_limit(page, MOST_LINES));
    for (size_t i = 0; i < lines; i++) {
        const struct finding_line *line = &wording->lines.items[i];
        const char *kind = strcmp(line->label, "help") ? "" : "help";
        if (i && !*line->label)
            put(page, "\n%s", line->text);
        else
            put(page, "<dt class=\"%s\">%s<dd>%s", kind, line->label, line->text);
    }
    put(page, "</dl></article>\n");
}

void put_findings(const struct page *page)
{
    const struct outcome *outcome = page->outcome;
    size_t limit = page_limit(page, MOST_FINDINGS), shown = 0;
    put(page, "<section id=\"findings\"><h2>Findings</h2>\n");
    put_remarks(page, "exception:", &outcome->exceptions);
    for (int known = 0; known <= 1; known++) {
        FOR_EACH(finding, &outcome->findings) {
            if (((*finding)->standing == STANDING_KNOWN) == known && shown++ < limit)
                put_finding(page, *finding);
        }
    }
    if (shown > limit)
        put(page, "<p>%s more; graphwatch check prints them all.</p>\n", as_number(shown - limit));
    if (!shown)
        put(page, "<p class=\"none\">No findings.</p>\n");
    put_remarks(page, "caveat:", &outcome->why_inconclusive);
    put_remarks(page, "gone:", &outcome->gone);
    put_remarks(page, "notice:", &outcome->notices);
    put(page, "</section>\n");
}
