#include "json.h"

#include "analysis/loops.h"
#include "json_steps.h"
#include "json_values.h"

#include <math.h>

static const char *const side_keys[SIDES] = {"a", "b"};

static json_t *change_json(const struct contrast *change)
{
    json_t *object = json_object();
    SET_TEXT(object, "subject", change->subject);
    FOR_EACH_SIDE(side)
    {
        SET_TEXT(object, side_keys[side], change->values[side]);
        SET(object, side == SIDE_A ? "a_value" : "b_value",
            change->has_figures ? json_real(round(change->figures[side] * 8) / 8) : json_null());
    }
    SET_TEXT(object, "detail", change->detail);
    return object;
}

static json_t *differences_json(const difference_list *differences)
{
    json_t *list = json_array();
    FOR_EACH(difference, differences) {
        json_t *object = json_object(), *ranks = json_array(), *changes = json_array();
        SET_TEXT(object, "topic", topic_name(difference->topic));
        SET_TEXT(object, "message", difference->headline);
        FOR_EACH(process, &difference->processes) {
            if ((*process)->rank >= 0)
                json_array_append_new(ranks, rank_json(*process));
        }
        SET(object, "ranks", ranks);
        FOR_EACH(change, &difference->changes) {
            json_array_append_new(changes, change_json(change));
        }
        SET(object, "changes", changes);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *begin_document(enum sameness verdict, const difference_list *differences)
{
    json_t *document = json_object();
    SET_TEXT(document, "verdict", sameness_name(verdict));
    SET(document, "differences", differences_json(differences));
    return document;
}

static void print_json(json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}

static json_t *run_json(const struct compared_run *run)
{
    json_t *object = json_object(), *processes = json_array();
    SET_TEXT(object, "path", printable(run->path, strlen(run->path)));
    SET_NUMBER(object, "run", run->job->run);
    SET_TEXT(object, "command", process_property(run->process, "command"));
    SET(object, "steady_steps",
        run->window.last ? json_pack("[I, I]", (json_int_t)run->window.first, (json_int_t)run->window.last)
                         : json_null());
    SET(object, "step_microseconds", run->window.last ? json_unsigned((uint64_t)run->step_time.usual) : json_null());
    SET(object, "step_parts", parts_json(run->step_parts));
    FOR_EACH(process, &run->job->processes) {
        json_array_append_new(processes, identity_json(*process));
    }
    SET(object, "processes", processes);
    return object;
}

void print_run_comparison_json(const struct run_comparison *comparison)
{
    json_t *document = begin_document(comparison->verdict, &comparison->differences);
    json_t *notices = texts_json(&comparison->notices);
    json_array_append_new(notices, json_string(NUMERICS_NOTICE));
    SET(document, "step_time_differs", json_boolean(comparison->step_time_differs));
    SET(document, "doubts", texts_json(&comparison->why_inconclusive));
    SET(document, "notices", notices);
    FOR_EACH_SIDE(side)
    {
        SET(document, side_keys[side], run_json(&comparison->runs[side]));
    }
    print_json(document);
}

void print_recording_comparison_json(const struct compared_recording pair[SIDES], const difference_list *differences)
{
    json_t *document = begin_document(differences->count ? WORK_DIFFERS : ALL_SAME, differences);
    FOR_EACH_SIDE(side)
    {
        const struct recording *recording = pair[side].recording;
        json_t *object = json_object();
        SET(object, "process", identity_json(pair[side].process));
        SET_NUMBER(object, "recording", recording->id);
        SET_NUMBER(object, "step", recording->step);
        SET_NUMBER(object, "nodes", recording->body->nodes.count);
        SET(object, "site", place_json(place_of_recording(pair[side].process, recording)));
        SET(document, side_keys[side], object);
    }
    print_json(document);
}
