/* Where a steady step's time goes. */
#include "page.h"

#include "speed/steps_view.h"
#include "support/words.h"

enum { MOST_OBSTACLES = 24 };

static void put_parts(const struct page *page, const struct process *process, const struct phase_time *time)
{
    put(page, "<div class=\"scroll\"><table><thead><tr><th>the host is<th>a step<th>share<th>"
              "<th class=\"line\">most of it at<tbody>");
    for (enum spent how = 0; how < SPENT_COUNT; how++) {
        const struct spent_at *line = dearest_line(time, how, 0);
        if (line && 100 * time->by_way[how] >= time->microseconds)
            put(page,
                "<tr><th>%s<td>%s%s<td>%s<td><meter max=\"100\" value=\"%s\"></meter><td "
                "class=\"line\"><code>%s</code>",
                ways_of_spending[how].words, ways_of_spending[how].is_measured ? "" : "~",
                as_duration(in_a_step(time, time->by_way[how])), as_percent(time->by_way[how], time->microseconds),
                as_number(rounded_ratio(100 * time->by_way[how], time->microseconds)),
                page_shorten(page, cite_site(process, line->site)));
    }
    put(page, "</table></div>\n");
}

static void put_obstacles(const struct page *page, const struct steps_view *view)
{
    put(page, "<p>%s</p><ul>",
        view->obstacles.count ? "Before this step can be captured:"
                              : "Nothing was seen that would break a capture of this step.");
    for (size_t i = 0; i < MIN(view->obstacles.count, page_limit(page, MOST_OBSTACLES)); i++) {
        const struct obstacle *obstacle = &view->obstacles.items[i];
        put(page, "<li><code>%s</code> %s: %s.", page_shorten(page, cite_site(view->process, obstacle->site)),
            obstacle_words[obstacle->kind].what, obstacle_words[obstacle->kind].cure);
    }
    put(page, "</ul>\n");
}

void put_steps(const struct page *page)
{
    struct steps_view view = page->charted.count ? view_steps(page->charted.items[0]) : (struct steps_view){0};
    if (view.main) {
        string_list remarks = remarks_on_phase_time(view.process, view.main);
        put(page, "<section class=\"memory steps\"><h2>A step of %s</h2>\n<p class=\"hint\">%s. %s</p>\n",
            process_name(view.process), page_shorten(page, title_of_phase_time(view.process, view.main)),
            HOW_STEPS_ARE_TIMED);
        put_parts(page, view.process, view.main);
        put(page, "<ul>");
        FOR_EACH(remark, &remarks) {
            put(page, "<li>%s", page_shorten(page, *remark));
        }
        put(page, "</ul>\n");
        if (view.checks_readiness)
            put_obstacles(page, &view);
        put(page, "</section>\n");
        RELEASE(&remarks);
    }
    release_steps_view(&view);
}
