#include "json_values.h"

#include <inttypes.h>

json_t *json_unsigned(uint64_t number)
{
    return number <= INT64_MAX ? json_integer((json_int_t)number) : json_sprintf("0x%" PRIx64, number);
}

json_t *text_or_null(const char *text)
{
    return (text ? json_string(text) : NULL) ?: json_null();
}

json_t *rank_json(const struct process *process)
{
    return process->rank >= 0 ? json_integer(process->rank) : json_null();
}

json_t *texts_json(const string_list *list)
{
    json_t *array = json_array();
    FOR_EACH(text, list) {
        json_array_append_new(array, text_or_null(*text));
    }
    return array;
}

json_t *place_json(struct place place)
{
    json_t *object = json_object();
    SET_TEXT(object, "file", place.file);
    SET_NUMBER(object, "line", place.line);
    SET_TEXT(object, "function", place.function);
    return object;
}

json_t *identity_json(const struct process *process)
{
    json_t *object = json_object();
    SET(object, "rank", rank_json(process));
    SET_NUMBER(object, "pid", process->trace.header.pid);
    SET_TEXT(object, "host", process_property(process, "host"));
    SET_TEXT(object, "trace", process->trace.name);
    SET_NUMBER(object, "steps", process->steps.step);
    SET_NUMBER(object, "recordings", process->history.recordings.count);
    SET_NUMBER(object, "launches", process->launches);
    return object;
}

void print_document(json_t *document, const struct job *job)
{
    SET(document, "run", job->run ? json_unsigned(job->run) : json_null());
    SET(document, "runs", texts_json(&job->run_summaries));
    json_dumpf(document, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}
