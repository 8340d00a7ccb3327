#include "json_steps.h"

#include "analysis/phase_text.h"

enum { MOST_LINES = 64 };

json_t *parts_json(const uint64_t by_way[SPENT_COUNT])
{
    json_t *object = json_object();
    for (enum spent how = 0; how < SPENT_COUNT; how++)
        SET_NUMBER(object, ways_of_spending[how].key, by_way[how]);
    return object;
}

static json_t *spent_json(const struct process *process, const struct spent_at *spent, uint64_t microseconds)
{
    json_t *object = place_json(place_of_site(process, spent->site));
    object = json_is_object(object) ? object : json_object();
    SET_TEXT(object, "part", ways_of_spending[spent->how].key);
    SET_NUMBER(object, "microseconds", microseconds);
    SET(object, "measured", json_boolean(ways_of_spending[spent->how].is_measured));
    return object;
}

static json_t *slowest_json(const struct process *process, const struct phase_time *time)
{
    json_t *list = json_array();
    for (const struct slow_step *slow = time->slowest; slow < time->slowest + SLOWEST_STEPS && slow->step; slow++) {
        json_t *object = json_object();
        SET_NUMBER(object, "step", slow->step);
        SET_NUMBER(object, "microseconds", slow->microseconds);
        SET(object, "longest", spent_json(process, &slow->longest, slow->longest.microseconds));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *phase_json(const struct process *process, const struct phase_time *time)
{
    json_t *object = json_object(), *lines = json_array();
    uint64_t by_way[SPENT_COUNT];
    for (enum spent how = 0; how < SPENT_COUNT; how++)
        by_way[how] = in_a_step(time, time->by_way[how]);
    for (size_t i = 0; i < MIN(time->lines.count, MOST_LINES); i++)
        json_array_append_new(
            lines, spent_json(process, &time->lines.items[i], in_a_step(time, time->lines.items[i].microseconds)));
    SET_TEXT(object, "kind", phase_kind_name(time->phase->kind));
    SET_TEXT(object, "name", name_phase(process, time->phase));
    SET_NUMBER(object, "steady_steps", time->steps);
    SET_NUMBER(object, "microseconds", in_a_step(time, time->microseconds));
    SET_NUMBER(object, "median_microseconds", time->median);
    SET_NUMBER(object, "p99_microseconds", time->p99);
    SET(object, "parts", parts_json(by_way));
    SET(object, "lines", lines);
    SET(object, "slowest", slowest_json(process, time));
    SET_NUMBER(object, "most_saved_microseconds", by_way[SPENT_EAGER]);
    SET(object, "gpu_microseconds",
        time->gpu_microseconds ? json_unsigned(in_a_step(time, time->gpu_microseconds)) : json_null());
    SET_TEXT(object, "bound_by", ((const char *[]){NULL, "host", "device"})[bound_of(time)]);
    return object;
}

static json_t *obstacles_json(const struct steps_view *view)
{
    json_t *list = json_array();
    FOR_EACH(obstacle, &view->obstacles) {
        json_t *object = json_object();
        SET_TEXT(object, "kind", obstacle_words[obstacle->kind].key);
        SET(object, "place", place_json(place_of_site(view->process, obstacle->site)));
        json_array_append_new(list, object);
    }
    return list;
}

void print_steps_json(const struct job *job, const process_list *processes)
{
    json_t *list = json_array();
    FOR_EACH(process, processes) {
        struct steps_view view = view_steps(*process);
        json_t *object = identity_json(*process), *phases = json_array();
        FOR_EACH(time, &view.times) {
            json_array_append_new(phases, phase_json(*process, time));
        }
        SET(object, "phases", phases);
        SET(object, "obstacles", view.checks_readiness ? obstacles_json(&view) : json_null());
        json_array_append_new(list, object);
        release_steps_view(&view);
    }
    print_document(json_pack("{s:o}", "processes", list), job);
}
