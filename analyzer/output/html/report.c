#include "report.h"

#include "page.h"
#include "support/embed.h"
#include "support/words.h"
#include "version.h"

enum { LARGEST_PAGE = 4000000, MOST_HALVINGS = 16, MOST_CHARTED = 8 };

EMBED(html_style, "analyzer/output/html/report.css");
EMBED(html_controls, "analyzer/output/html/timeline.html");
EMBED(html_script_common, "analyzer/output/html/common.js");
EMBED(html_script_rows, "analyzer/output/html/rows.js");
EMBED(html_script_details, "analyzer/output/html/details.js");
EMBED(html_script_timeline, "analyzer/output/html/timeline.js");
EMBED(html_script_ranks, "analyzer/output/html/ranks.js");
#ifdef CHART_LIBRARY
EMBED(html_chart_library, CHART_LIBRARY);
EMBED(html_chart_licence, CHART_LICENCE);
#else
static const char html_chart_library[] = "", html_chart_licence[] = "";
#endif

#define NO_CHART_LIBRARY \
    "this graphwatch was built without its chart library; install libjs-dygraphs and build it again for a timeline"

static process_list choose_charted(const struct job *job, const struct outcome *outcome, uint64_t rank)
{
    process_list all = processes_by_interest(job, outcome), charted = {0};
    bool has_rank = rank == NO_LIMIT;
    FOR_EACH(process, &all) {
        if (rank != NO_LIMIT && (uint64_t)MAX((*process)->rank, 0) != rank)
            continue;
        has_rank = true;
        if (*html_chart_library && !(*process)->is_summary && charted.count < MOST_CHARTED)
            PUSH(&charted, *process);
    }
    RELEASE(&all);
    if (!has_rank)
        fatal("there is no trace of rank %lu; the traces hold %s", rank, name_processes(&job->processes));
    return charted;
}

static void put_timeline(const struct page *page)
{
    put(page, "<section id=\"timeline\"><h2>Timeline</h2>\n");
    if (page->charted.count)
        fputs(html_controls, page->file);
    else
        put(page, "<p class=\"remark\"><b>notice:</b> %s.</p>\n",
            *html_chart_library ? "summaries hold no timeline; make the report from the traces" : NO_CHART_LIBRARY);
    if (page->charted.count && page->charted.count < page->job->processes.count)
        put(page,
            "<p class=\"hint\">This report charts %s of %s; <code>graphwatch report --html FILE --rank N</code> "
            "charts another.</p>\n",
            as_number(page->charted.count), counted(page->job->processes.count, "process"));
    put(page, "</section>\n");
}

static void put_scripts(const struct page *page)
{
    if (page->charted.count) {
        /* Its last line names a source map, which is not here. */
        const char *map = strstr(html_chart_library, "//# sourceMappingURL");
        put_timeline_data(page);
        fprintf(page->file, "<script>%.*s</script>\n",
                (int)(map ? (size_t)(map - html_chart_library) : strlen(html_chart_library)), html_chart_library);
    }
    fprintf(page->file, "<script>\"use strict\";\n%s%s", html_script_common, html_script_ranks);
    if (page->charted.count)
        fprintf(page->file, "%s%s%s", html_script_rows, html_script_details, html_script_timeline);
    fputs("</script>\n", page->file);
}

static void put_footer(const struct page *page)
{
    put(page, "<footer>Made by graphwatch " GRAPHWATCH_VERSION ".");
    if (page->charted.count) {
        put(page, "<details><summary>Charts by dygraphs, under the MIT licence</summary><pre>");
        for (const char *line = html_chart_licence; *line; line += strcspn(line, "\n") + (strchr(line, '\n') != NULL))
            put(&(struct page){.file = page->file}, "%s\n", format("%.*s", (int)strcspn(line, "\n"), line));
        put(page, "</pre></details>");
    }
    put(page, "</footer>\n");
}

static void put_page(const struct page *page)
{
    put(page,
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><link rel=\"icon\" href=\"data:,\">\n"
        "<title>graphwatch: %s</title>\n",
        verdict_name(page->outcome->status));
    fprintf(page->file, "<style>\n%s</style>\n<body>\n", html_style);
    put_heading(page);
    put_findings(page);
    put_timeline(page);
    put_steps(page);
    put_memory(page);
    put_ranks(page);
    put_footer(page);
    put_scripts(page);
    put(page, "</body></html>\n");
}

/* Ordinary traces fit the first time. One with very long names or very many stacks is drawn again, with less. */
void write_html_report(FILE *file, const struct job *job, const struct outcome *outcome, uint64_t rank)
{
    struct page page = {.job = job, .outcome = outcome, .charted = choose_charted(job, outcome, rank)};
    char *text = NULL;
    size_t length = SIZE_MAX;
    for (; length > LARGEST_PAGE && page.halvings <= MOST_HALVINGS; page.halvings++) {
        free(text);
        if (!(page.file = open_memstream(&text, &length)))
            fatal("out of memory");
        put_page(&page);
        if (ferror(page.file) | fclose(page.file))
            fatal("out of memory");
    }
    fwrite(text, 1, length, file);
    free(text);
    RELEASE(&page.charted);
    if (!*html_chart_library)
        complain(NO_CHART_LIBRARY);
}
