#include "text.h"

#include "columns.h"
#include "model/compare.h"
#include "rules/loops.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { ROWS_AT_EACH_END = 20 };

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
    ADD_ROW(&table, "group", "recordings", "replays", "cost", "course", "site", "first kernel");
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
                as_duration(cost), course_name(course_of(process, group)),
                place_name(place_of_recording(process, first)), first_kernel(first->body));
    }
    columns_print(&table);
}

static const char *remarks_on(const struct recording *recording)
{
    const char *text = describe_difference(recording);
    if (recording->compared_with)
        text = format("against %s: %s", as_number(recording->compared_with->id), text);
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

void print_history(const struct process *process, bool everything)
{
    printf("%s: %s in %s, %s, %s\n", styled(STYLE_BOLD, process_name(process)),
           counted(process->history.recordings.count, "recording"), counted(process->history.groups.count, "group"),
           counted(process->launches, "launch"), counted(process->steps.step, "step"));
    if (!process->history.recordings.count)
        return;
    putchar('\n');
    print_groups(process, everything);
    putchar('\n');
    print_recordings(process, everything);
}
