#include "text_steps.h"

#include "columns.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { MOST_PHASES = 6, MOST_LINES = 3, MOST_OBSTACLES = 8, SHOWN_PERCENT = 3 };

static bool is_shown(uint64_t part, uint64_t whole, bool everything)
{
    return part && (everything || 100 * part >= SHOWN_PERCENT * whole);
}

static void print_phase(const struct process *process, const struct phase_time *time, bool everything)
{
    struct columns table = {.alignment = "lrrl"};
    printf("\n%s\n", styled(STYLE_BOLD, title_of_phase_time(process, time)));
    ADD_ROW(&table, "the host is", time->steps ? "a step" : "in all", "share", "most of it at");
    for (enum spent how = 0; how < SPENT_COUNT; how++) {
        const char *about = ways_of_spending[how].is_measured ? "" : "~";
        const struct spent_at *line = dearest_line(time, how, 0);
        if (!line || (!everything && 100 * time->by_way[how] < time->microseconds) || !time->by_way[how])
            continue;
        ADD_ROW(&table, ways_of_spending[how].words,
                format("%s%s", about, as_duration(in_a_step(time, time->by_way[how]))),
                as_percent(time->by_way[how], time->microseconds), cite_site(process, line->site));
        for (size_t rank = 1;
             (everything || (time->steps && rank < MOST_LINES)) && (line = dearest_line(time, how, rank)); rank++)
            if (is_shown(line->microseconds, time->microseconds, everything))
                ADD_ROW(&table, "  of which", format("%s%s", about, as_duration(in_a_step(time, line->microseconds))),
                        as_percent(line->microseconds, time->microseconds), cite_site(process, line->site));
    }
    columns_print(&table);
    string_list remarks = remarks_on_phase_time(process, time);
    FOR_EACH(remark, &remarks) {
        printf("  %s\n", *remark);
    }
    RELEASE(&remarks);
}

static void print_obstacles(const struct steps_view *view, bool everything)
{
    printf("\n%s\n",
           styled(STYLE_BOLD, view->obstacles.count ? "Before this step can be captured"
                                                    : "Nothing was seen that would break a capture of this step"));
    size_t of_kind = 0;
    FOR_EACH(obstacle, &view->obstacles) {
        of_kind = obstacle > view->obstacles.items && obstacle[-1].kind == obstacle->kind ? of_kind + 1 : 0;
        if (!of_kind)
            printf("  It %s: %s.\n", obstacle_words[obstacle->kind].what, obstacle_words[obstacle->kind].cure);
        if (everything || of_kind <= MOST_OBSTACLES)
            printf("    %s\n", everything || of_kind < MOST_OBSTACLES ? cite_site(view->process, obstacle->site)
                                                                      : "... --all lists the rest");
    }
}

static size_t count_longer(const phase_time_list *times, const struct phase_time *time)
{
    size_t longer = 0;
    for (size_t i = 0; i < times->count && longer < MOST_PHASES; i++)
        longer += times->items[i].microseconds > time->microseconds;
    return longer;
}

void print_steps(const struct steps_view *view, bool everything)
{
    const struct process *process = view->process;
    size_t left_out = 0;
    printf("%s: %s%s%s\n", styled(STYLE_BOLD, process_name(process)), counted(process->steps.step, "step"),
           process->digest.steps_from ? ", from " : "", process->digest.steps_from ?: "");
    FOR_EACH(time, &view->times) {
        if (everything || time == view->main || count_longer(&view->times, time) < MOST_PHASES)
            print_phase(process, time, everything);
        else
            left_out++;
    }
    if (left_out)
        printf("\n--all shows %s more.\n", counted(left_out, "phase"));
    if (view->checks_readiness)
        print_obstacles(view, everything);
    printf("\n%s\n", styled(STYLE_DIM, view->main ? HOW_STEPS_ARE_TIMED
                                                  : "No phase has the four steps that it takes to time one."));
    if (view->main && process->launches && !process->history.gpu.was_on)
        puts(styled(STYLE_DIM, "To learn whether the host or the device is the limit, record with --gpu-time."));
}
