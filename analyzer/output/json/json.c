#include "json.h"

#include "analysis/loops.h"
#include "analysis/phase_text.h"
#include "analysis/sizes.h"
#include "findings/blame.h"
#include "gate/baseline.h"
#include "json_values.h"
#include "model/graphs/compare.h"

static json_t *numbers(const number_list *list)
{
    json_t *array = json_array();
    FOR_EACH(number, list) {
        json_array_append_new(array, json_unsigned(*number));
    }
    return array;
}

static json_t *library_json(const struct route *route)
{
    json_t *object = place_json(route->library.place);
    SET_TEXT(object, "package", route->library.package);
    SET_TEXT(object, "qualified_function", route->library.function);
    SET_TEXT(object, "routine", *route->routine ? route->routine : NULL);
    return object;
}

static json_t *tensors_json(const struct finding *finding)
{
    json_t *list = json_array();
    FOR_EACH_SUBJECT(subject, finding) {
        if (starts_with(subject->type.key, TENSOR_KEY_PREFIX))
            json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s}", "role",
                                                  subject->type.key + strlen(TENSOR_KEY_PREFIX), "path", subject->name,
                                                  "variable_of", subject->range, "type", subject->kind));
    }
    return list;
}

static json_t *finding_json(const struct finding *finding)
{
    json_t *object = json_object(), *ranks = json_array(), *locations = json_array(), *details = json_array();
    const struct wording *wording = wording_of(finding);
    SET_TEXT(object, "rule", rules[finding->rule].name);
    SET_TEXT(object, "severity", severity_name(finding->severity));
    SET_TEXT(object, "cause", finding->cause);
    SET_TEXT(object, "message", wording->headline);
    SET(object, "fails", json_boolean(finding->fails));
    SET_TEXT(object, "baseline", standing_name(finding->standing));
    FOR_EACH(process, &finding->processes) {
        if ((*process)->rank >= 0)
            json_array_append_new(ranks, rank_json(*process));
    }
    SET(object, "ranks", ranks);
    SET(object, "steps", numbers(&finding->steps));
    FOR_EACH(figure, &finding->figures) {
        if (figure->type.in_json)
            SET_NUMBER(object, figure->type.key, figure->value);
    }
    location_list places = locations_of(finding);
    FOR_EACH(location, &places) {
        json_t *place = place_json(location->place);
        SET_TEXT(place, "role", location->role);
        if (*location->route->library.place.file)
            SET(place, "library", library_json(location->route));
        if (location->route->stack.count)
            SET(place, "stack", texts_json(&location->route->stack));
        json_array_append_new(locations, place);
    }
    RELEASE(&places);
    SET(object, "locations", locations);
    SET(object, "tensors", tensors_json(finding));
    const char *label = "";
    FOR_EACH(line, &wording->lines) {
        label = *line->label ? line->label : label;
        json_array_append_new(details, json_pack("{s:s, s:s}", "label", label, "text", line->text));
    }
    SET(object, "details", details);
    return object;
}

static json_t *gpu_json(const struct process *process, uint64_t replays, uint64_t nanoseconds, uint64_t idle)
{
    if (!process->history.gpu.was_on)
        return json_null();
    json_t *object = json_object();
    SET_NUMBER(object, "timed_replays", replays);
    SET_NUMBER(object, "microseconds", nanoseconds / 1000);
    SET_NUMBER(object, "idle_microseconds", idle / 1000);
    return object;
}

static json_t *phases_json(struct process *process)
{
    json_t *list = json_array();
    FOR_EACH(phase, phases_of(process)) {
        json_t *object = json_object();
        SET_TEXT(object, "kind", phase->kind);
        SET_TEXT(object, "name", phase->name);
        SET_NUMBER(object, "first_step", phase->first_step);
        SET_NUMBER(object, "last_step", phase->last_step);
        SET_NUMBER(object, "times", phase->times);
        SET_NUMBER(object, "microseconds", phase->microseconds);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *process_json(struct process *process, bool with_setup)
{
    const struct trace_header *header = &process->trace.header;
    json_t *object = identity_json(process);
    SET_TEXT(object, "steps_from", process->digest.steps_from);
    SET_NUMBER(object, "updates", process->updates);
    const struct gpu_time *gpu = &process->history.gpu;
    SET(object, "gpu", gpu_json(process, gpu->timed_launches, gpu->nanoseconds, gpu->idle_nanoseconds));
    SET_NUMBER(object, "graph_kernels", process->kernels.in_graphs);
    SET_NUMBER(object, "eager_kernels", process->kernels.eager);
    SET_NUMBER(object, "uncheckable_kernels", process->digest.kernels.uncheckable);
    SET_NUMBER(object, "collectives", process->collectives);
    SET_NUMBER(object, "peak_allocated_bytes", process->peak_allocated);
    SET_NUMBER(object, "peak_reserved_bytes", process->peak_reserved);
    SET(object, "autotuned", json_boolean(process->digest.autotuned));
    SET_NUMBER(object, "events", process->events);
    SET_NUMBER(object, "microseconds", process->duration);
    SET_TEXT(object, "ended", trace_ending(&process->trace));
    SET(object, "exit_status", header->ending == ENDING_EXIT ? json_integer(header->exit_status) : json_null());
    if (with_setup) {
        json_t *properties = json_object();
        FOR_EACH(property, &process->properties) {
            SET_TEXT(properties, property->key, property->value);
        }
        SET(object, "properties", properties);
        SET(object, "phases", phases_json(process));
    }
    return object;
}

void print_outcome_json(const struct job *job, const struct outcome *outcome, bool with_setup)
{
    json_t *document = json_object(), *findings = json_array(), *processes = json_array();
    SET_TEXT(document, "verdict", verdict_name(outcome->status));
    FOR_EACH(finding, &outcome->findings) {
        json_array_append_new(findings, finding_json(*finding));
    }
    SET(document, "exceptions", texts_json(&outcome->exceptions));
    SET(document, "findings", findings);
    SET_NUMBER(document, "ignored", outcome->ignored);
    SET(document, "gone", texts_json(&outcome->gone));
    SET(document, "doubts", texts_json(&outcome->why_inconclusive));
    SET(document, "notices", texts_json(&outcome->notices));
    FOR_EACH(process, &job->processes) {
        json_array_append_new(processes, process_json(*process, with_setup));
    }
    SET(document, "processes", processes);
    print_document(document, job);
}

static json_t *recording_json(const struct process *process, const struct recording *recording)
{
    static const char *const relations[] = {"identical", "moved-input", "other-input", "scalar",
                                            "shape",     "structure",   "unreadable",  "first"};
    _Static_assert(COUNT_OF(relations) == RELATION_FIRST + 1, "every relation has a name");
    json_t *object = json_object();
    SET_NUMBER(object, "id", recording->id);
    SET_NUMBER(object, "time_microseconds", recording->time);
    SET_NUMBER(object, "step", recording->step);
    SET_NUMBER(object, "group", recording->group->number);
    SET(object, "site", place_json(place_of_recording(process, recording)));
    SET(object, "nodes", recording->body ? json_unsigned(recording->body->nodes.count) : json_null());
    SET_NUMBER(object, "capture_microseconds", recording->cost);
    SET_NUMBER(object, "stall_microseconds", recording->stall);
    SET_NUMBER(object, "device_bytes", recording->device_bytes);
    SET_NUMBER(object, "host_bytes", recording->host_bytes);
    SET_NUMBER(object, "replays", recording->launches);
    SET_NUMBER(object, "updates", recording->updates);
    SET_TEXT(object, "range", recording->range);
    SET(object, "size", recording->size ? json_unsigned(recording->size->value) : json_null());
    SET(object, "gpu",
        gpu_json(process, recording->timed_launches, recording->gpu_nanoseconds, recording->idle_nanoseconds));
    SET(object, "alive", json_boolean(is_alive_at_end(process, recording)));
    SET(object, "compared_with", recording->compared_with ? json_unsigned(recording->compared_with->id) : json_null());
    SET_TEXT(object, "relation", relations[recording->relation]);
    SET_TEXT(object, "difference", describe_difference(recording));
    return object;
}

static json_t *sizes_json(const struct process *process)
{
    json_t *list = json_array();
    size_total_list totals = totals_by_size(process);
    FOR_EACH(total, &totals) {
        json_t *object = json_object();
        SET_TEXT(object, "variable", total->size->name);
        SET_NUMBER(object, "size", total->size->value);
        SET_NUMBER(object, "graphs", total->graphs);
        SET_NUMBER(object, "executable_device_bytes", total->executable_bytes);
        SET_NUMBER(object, "pool_bytes", total->pool_bytes);
        SET_NUMBER(object, "replays", total->replays);
        SET_NUMBER(object, "steps", total->size->steps);
        json_array_append_new(list, object);
    }
    RELEASE(&totals);
    return list;
}

void print_history_json(const struct job *job, const process_list *processes)
{
    json_t *list = json_array();
    FOR_EACH(process, processes) {
        json_t *object = identity_json(*process), *history = json_array();
        FOR_EACH(recording, &(*process)->history.recordings) {
            json_array_append_new(history, recording_json(*process, *recording));
        }
        SET(object, "history", history);
        SET(object, "sizes", sizes_json(*process));
        json_array_append_new(list, object);
    }
    print_document(json_pack("{s:o}", "processes", list), job);
}
