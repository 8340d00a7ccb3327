#include "text.h"

#include "analysis/gpu_time_text.h"
#include "analysis/loops.h"
#include "analysis/sizes.h"
#include "columns.h"
#include "model/graphs/compare.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { ROWS_AT_EACH_END = 20, MOST_TIMED = 10 };

/* Returns true for a row that is left out, after adding a remark in place of the first such row. */
static bool is_left_out(struct columns *table, size_t row, size_t rows, bool everything)
{
    if (everything || rows <= 2 * ROWS_AT_EACH_END + 1 || row < ROWS_AT_EACH_END || row >= rows - ROWS_AT_EACH_END)
        return false;
    if (row == ROWS_AT_EACH_END)
        ADD_ROW(table, format("... %s more; --all lists them", as_number(rows - 2 * (size_t)ROWS_AT_EACH_END)));
    return true;
}

static const char *first_kernel(const struct body *body)
{
    for (size_t i = 0; body && i < body->nodes.count; i++)
        if (body->nodes.items[i].kernel)
            return node_name(&body->nodes.items[i]);
    return "-";
}

static void print_groups(const struct process *process, bool everything)
{
    struct columns table = {.alignment = "rrrrlll"};
    ADD_ROW(&table, "group", "recordings", "replays", "cost", "trend", "site", "first kernel");
    for (size_t row = 0; row < process->history.groups.count; row++) {
        const struct group *group = process->history.groups.items[row];
        if (is_left_out(&table, row, process->history.groups.count, everything))
            continue;
        uint64_t launches = 0, cost = 0;
        FOR_EACH(recording, &group->recordings) {
            launches += (*recording)->launches;
            cost += (*recording)->stall;
        }
        const struct recording *first = group->recordings.items[0];
        ADD_ROW(&table, as_number(group->number), as_number(group->recordings.count), as_number(launches),
                as_duration(cost), trend_name(trend_of(process, group)), place_name(place_of_recording(process, first)),
                first_kernel(first->body));
    }
    columns_print(&table);
}

static const char *remarks_on(const struct recording *recording)
{
    const char *text = describe_difference(recording);
    if (recording->compared_with)
        text = format("against %s: %s", as_number(recording->compared_with->id), text);
    if (recording->range)
        text = format("%s; in %s", text, recording->range);
    return recording->updates ? format("%s; %s", text, counted(recording->updates, "update")) : text;
}

static void print_recordings(const struct process *process, bool everything)
{
    struct columns table = {.alignment = "rrrrlrrrl"};
    ADD_ROW(&table, "#", "time", "step", "group", "site", "nodes", "cost", "replays", "difference");
    for (size_t row = 0; row < process->history.recordings.count; row++) {
        const struct recording *recording = process->history.recordings.items[row];
        if (!is_left_out(&table, row, process->history.recordings.count, everything))
            ADD_ROW(&table, as_number(recording->id), format("%.3f s", recording->time / 1e6),
                    as_number(recording->step), as_number(recording->group->number),
                    place_name(place_of_recording(process, recording)),
                    recording->body ? as_number(recording->body->nodes.count) : "?", as_duration(recording->stall),
                    as_number(recording->launches), remarks_on(recording));
    }
    columns_print(&table);
}

static int by_gpu_time(const void *a, const void *b)
{
    const struct recording *left = *(const struct recording *const *)a, *right = *(const struct recording *const *)b;
    return ORDER(right->gpu_nanoseconds, left->gpu_nanoseconds) ?: ORDER(left->id, right->id);
}

static void print_gpu_time(const struct process *process, bool everything)
{
    if (!describe_gpu_time(process))
        return;
    recording_list timed = {0};
    FOR_EACH(recording, &process->history.recordings) {
        if ((*recording)->timed_launches)
            PUSH(&timed, *recording);
    }
    SORT(&timed, by_gpu_time);
    printf("\nGPU time: %s\n", describe_gpu_time(process));
    struct columns table = {.alignment = "rrrrrl"};
    ADD_ROW(&table, "#", "GPU time", "share", "timed replays", "each", "site");
    size_t shown = everything ? timed.count : MIN(timed.count, MOST_TIMED);
    for (size_t row = 0; row < shown; row++) {
        const struct recording *recording = timed.items[row];
        ADD_ROW(&table, as_number(recording->id), as_duration(recording->gpu_nanoseconds / 1000),
                as_percent(recording->gpu_nanoseconds, process->history.gpu.nanoseconds),
                as_number(recording->timed_launches),
                as_duration(rounded_ratio(recording->gpu_nanoseconds / 1000, recording->timed_launches)),
                place_name(place_of_recording(process, recording)));
    }
    if (shown < timed.count)
        ADD_ROW(&table, format("... %s more; --all lists them", as_number(timed.count - shown)));
    columns_print(&table);
    RELEASE(&timed);
}

static void print_sizes(const struct process *process, const size_total_list *totals)
{
    struct columns table = {.alignment = "rrrrrr"};
    const char *variable = totals->items[0].size->name;
    ADD_ROW(&table, variable, "graphs", "executables", "added to pools", "replays", "share of steps");
    FOR_EACH(total, totals) {
        const struct captured_size *size = total->size;
        ADD_ROW(&table,
                strcmp(size->name, variable) ? format("%s %s", size->name, as_number(size->value))
                                             : as_number(size->value),
                as_number(total->graphs), as_bytes(total->executable_bytes), as_bytes(total->pool_bytes),
                as_number(total->replays), as_percent(size->steps, process->steps.step));
    }
    columns_print(&table);
}

/* A job that records again and again has sizes too, but what tells there is how its recordings differ. */
static bool captures_beforehand(const struct process *process)
{
    uint64_t early = 0;
    FOR_EACH(recording, &process->history.recordings) {
        early += (*recording)->size && (*recording)->step <= 1;
    }
    return 2 * early > process->history.recordings.count;
}

void print_history(const struct process *process, bool everything)
{
    printf("%s: %s in %s, %s, %s\n", styled(STYLE_BOLD, process_name(process)),
           counted(process->history.recordings.count, "recording"), counted(process->history.groups.count, "group"),
           counted(process->launches, "launch"), counted(process->steps.step, "step"));
    if (!process->history.recordings.count)
        return;
    putchar('\n');
    size_total_list sizes = totals_by_size(process);
    bool by_size = sizes.count && captures_beforehand(process);
    if (by_size)
        print_sizes(process, &sizes);
    RELEASE(&sizes);
    if (by_size && !everything) {
        print_gpu_time(process, everything);
        printf("\n--all lists every group and recording\n");
        return;
    }
    fputs(by_size ? "\n" : "", stdout);
    print_groups(process, everything);
    print_gpu_time(process, everything);
    putchar('\n');
    print_recordings(process, everything);
}
