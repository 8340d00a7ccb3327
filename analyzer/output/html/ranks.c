/* The overview of ranks, which marks what sets one apart from its peers. */
#include "page.h"

#include "analysis/amount.h"
#include "support/saturate.h"
#include "support/words.h"

#include <inttypes.h>

enum { MOST_ROWS = 200, ROWS_IN_SIGHT = 16 };

/* COLUMN(heading, value, spelling, the share and the amount by which it may differ from the median) */
#define COLUMNS(COLUMN) \
    COLUMN("time", process->duration, as_duration, RANK_TIME_TOLERANCE, RANK_DURATION_SLACK) \
    COLUMN("steps", process->steps.step, as_number, 0, 0) \
    COLUMN("step time", saturated(growth_microseconds_per_step(&process->growth)), as_duration, RANK_TIME_TOLERANCE, \
           RANK_STEP_TIME_SLACK) \
    COLUMN("recordings", process->history.recordings.count, as_number, RANK_AMOUNT_TOLERANCE, 0) \
    COLUMN("replays", process->launches, as_number, 0, 0) \
    COLUMN("collectives", process->collectives, as_number, 0, 0) \
    COLUMN("peak allocated", process->peak_allocated, as_bytes, RANK_AMOUNT_TOLERANCE, ALLOCATOR_SLACK) \
    COLUMN("peak reserved", process->peak_reserved, as_bytes, RANK_AMOUNT_TOLERANCE, ALLOCATOR_SLACK)

static const struct column {
    const char *heading, *(*spell)(uint64_t);
    double tolerance;
    uint64_t slack;
} columns[] = {
#define COLUMN_ROW(heading, value, ...) {heading, __VA_ARGS__},
    COLUMNS(COLUMN_ROW)};
enum { COLUMN_COUNT = COUNT_OF(columns) };

struct row {
    struct process *process;
    size_t place; /* in the order of ranks */
    uint64_t values[COLUMN_COUNT];
    bool unusual[COLUMN_COUNT];
    const struct finding *finding; /* the first that names it */
    unsigned interest;
};

struct overview {
    VECTOR(struct row) rows;
    uint64_t least[COLUMN_COUNT], median[COLUMN_COUNT], most[COLUMN_COUNT];
};

static void measure_column(struct overview *overview, size_t column)
{
    number_list values = {0};
    FOR_EACH(row, &overview->rows) {
        PUSH(&values, row->values[column]);
    }
    if (!values.count)
        return;
    double middle = amount_of(values.items, values.count).usual, slack = (double)columns[column].slack;
    struct amount median = {middle - slack, middle, middle + slack};
    overview->least[column] = values.items[0];
    overview->median[column] = values.items[values.count / 2];
    overview->most[column] = LAST(&values);
    FOR_EACH(row, &overview->rows) {
        row->unusual[column] = values.count >= RANKS_FOR_A_NORM &&
                               amounts_differ(exactly((double)row->values[column]), median, columns[column].tolerance);
        row->interest += row->unusual[column];
    }
    RELEASE(&values);
}

static int by_process(const void *a, const void *b)
{
    return ORDER((uintptr_t)((const struct row *)a)->process, (uintptr_t)((const struct row *)b)->process);
}

/* The first process of a finding stands for it, and a finding about few says more of each than one about all. */
static void note_findings(struct overview *overview, const struct outcome *outcome)
{
    SORT(&overview->rows, by_process);
    FOR_EACH(entry, &outcome->findings) {
        const struct finding *finding = *entry;
        FOR_EACH(process, &finding->processes) {
            struct row *row = bsearch(&(struct row){.process = *process}, overview->rows.items, overview->rows.count,
                                      sizeof *row, by_process);
            if (!row)
                continue;
            bool stands_out =
                process == finding->processes.items || 2 * finding->processes.count < overview->rows.count;
            row->finding = row->finding ?: finding;
            row->interest += stands_out ? COLUMN_COUNT * finding->severity : 0;
        }
    }
}

static int by_place(const void *a, const void *b)
{
    return ORDER(((const struct row *)a)->place, ((const struct row *)b)->place);
}

static int by_interest(const void *a, const void *b)
{
    return ORDER(((const struct row *)b)->interest, ((const struct row *)a)->interest) ?: by_place(a, b);
}

static struct overview overview_of(const struct job *job, const struct outcome *outcome)
{
    struct overview overview = {0};
    FOR_EACH(entry, &job->processes) {
        struct process *process = *entry;
#define COLUMN_VALUE(heading, value, ...) value,
        PUSH(&overview.rows, (struct row){.process = process,
                                          .place = entry - job->processes.items,
                                          .values = {COLUMNS(COLUMN_VALUE)},
                                          .interest = process_died(process) ? COLUMN_COUNT : 0});
    }
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        measure_column(&overview, column);
    if (overview.rows.count)
        note_findings(&overview, outcome);
    SORT(&overview.rows, by_interest);
    return overview;
}

process_list processes_by_interest(const struct job *job, const struct outcome *outcome)
{
    struct overview overview = overview_of(job, outcome);
    process_list processes = {0};
    FOR_EACH(row, &overview.rows) {
        PUSH(&processes, row->process);
    }
    RELEASE(&overview.rows);
    return processes;
}

static void put_name(const struct page *page, const struct row *row)
{
    put(page, "<tr><th data-value=\"%s\">", format("%zu", row->place));
    for (size_t at = 0; at < page->charted.count; at++) {
        if (page->charted.items[at] == row->process) {
            put(page, "<a href=\"#timeline\" data-chart=\"%s\">%s</a>", format("%zu", at), process_name(row->process));
            return;
        }
    }
    put(page, "%s", process_name(row->process));
}

static void put_row(const struct page *page, const struct overview *overview, const struct row *row)
{
    const struct trace *trace = &row->process->trace;
    put_name(page, row);
    put(page, "<td class=\"text\">%s", process_property(row->process, "host") ?: "");
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        double share = (double)row->values[column] / (double)MAX(overview->most[column], 1);
        fprintf(page->file, "<td data-value=\"%" PRIu64 "\" style=\"--bar:%.0f%%\"%s>", row->values[column],
                overview->least[column] < overview->most[column] ? 100 * share : 0,
                row->unusual[column] ? " class=\"unusual\"" : "");
        put(page, "%s", row->values[column] ? columns[column].spell(row->values[column]) : "-");
    }
    put(page, "<td class=\"text %s\">%s", process_died(row->process) ? "error" : "",
        trace->header.ending == ENDING_EXIT ? format("exit %u", trace->header.exit_status) : trace_ending(trace));
    put(page, "<td class=\"text %s\">%s\n", row->finding ? severity_name(row->finding->severity) : "",
        row->finding ? rules[row->finding->rule].name : "");
}

static void put_summary_row(const struct page *page, const char *name, const uint64_t values[COLUMN_COUNT])
{
    put(page, "<tr class=\"norm\"><th>%s<td>", name);
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        put(page, "<td>%s", values[column] ? columns[column].spell(values[column]) : "-");
    put(page, "<td><td>\n");
}

void put_ranks(const struct page *page)
{
    const struct job *job = page->job;
    struct overview overview = overview_of(job, page->outcome);
    size_t count = overview.rows.count, shown = MIN(count, page_limit(page, MOST_ROWS));
    put(page, "<section id=\"ranks\"><h2>Ranks</h2>\n");
    if (count <= ROWS_IN_SIGHT)
        SORT(&overview.rows, by_place);
    else
        put(page, "<p class=\"hint\">%s, those that stand out first%s.</p>\n", counted(count, "process"),
            shown < count ? format("; the other %s are left out", as_number(count - shown)) : "");
    if (job->missing_ranks.count && !job->ranks_were_chosen)
        put(page, "<p class=\"remark\"><b>missing:</b> %s</p>\n",
            as_ranges("rank", &job->missing_ranks, ROWS_IN_SIGHT));
    put(page, "<div class=\"scroll\"><table><thead><tr class=\"headings\"><th>process<th class=\"text\">host");
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        put(page, "<th>%s", columns[column].heading);
    put(page, "<th class=\"text\">ended<th class=\"text\">finding\n");
    if (count > ROWS_IN_SIGHT) {
        put_summary_row(page, "least", overview.least);
        put_summary_row(page, "median", overview.median);
        put_summary_row(page, "most", overview.most);
    }
    put(page, "<tbody>\n");
    for (size_t i = 0; i < shown; i++)
        put_row(page, &overview, &overview.rows.items[i]);
    put(page, "</table></div></section>\n");
    RELEASE(&overview.rows);
}
