#include "commands.h"

#include "output/json/json_values.h"
#include "read/inputs.h"

#include <inttypes.h>

static json_t *hexadecimal(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

static json_t *header_json(const struct trace *trace)
{
    const struct trace_header *header = &trace->header;
    return json_pack("{s:s, s:s, s:I, s:I, s:o, s:s, s:o, s:I}", "record", "header", "trace", trace->name, "version",
                     (json_int_t)header->version, "pid", (json_int_t)header->pid, "start_microseconds",
                     json_unsigned(header->start_us), "ended", trace_ending(trace), "exit_status",
                     header->ending == ENDING_EXIT ? json_integer(header->exit_status) : json_null(), "stop_errno",
                     (json_int_t)header->stop_errno);
}

static json_t *start_object(const char *name, uint64_t time)
{
    return json_pack("{s:s, s:o}", "record", name, "time", json_unsigned(time));
}

static json_t *record_json(const struct record *record, const struct symbols *symbols)
{
    json_t *object;
    switch (record->tag) {
#define JSON_NUMBER json_unsigned
#define JSON_ADDRESS hexadecimal
#define JSON_HANDLE hexadecimal
#define JSON_TEXT(text) json_string(printable((text).bytes, (text).length))
#define JSON_STRING(id) json_string(string_of(symbols, id))
#define JSON_STACK json_unsigned
#define JSON_SITE json_unsigned
#define FIELD(kind, name) json_object_set_new(object, #name, JSON_##kind(fields_of->name));
#define RECORD(tag, name, class, fields) \
    case TAG_##name: { \
        const struct record_##name *fields_of = &record->name; \
        object = start_object(#name, record->time); \
        fields return object; \
    }
#include "trace_records.def"
    default:
        return start_object((const char *[]){"gap", "digest_begin", "digest_end"}[record->gap], record->time);
    }
}

static void print_plainly(json_t *object)
{
    const char *key;
    json_t *value;
    printf("%14.6f %s", json_integer_value(json_object_get(object, "time")) / 1e6,
           json_string_value(json_object_get(object, "record")));
    json_object_foreach(object, key, value) {
        if (!strcmp(key, "record") || !strcmp(key, "time"))
            continue;
        printf(" %s=", key);
        if (json_is_string(value) && starts_with(json_string_value(value), "0x"))
            fputs(json_string_value(value), stdout);
        else
            json_dumpf(value, stdout, JSON_ENCODE_ANY);
    }
}

static void print_line(json_t *object, bool as_json)
{
    if (as_json)
        json_dumpf(object, stdout, JSON_COMPACT);
    else
        print_plainly(object);
    putchar('\n');
    json_decref(object);
}

int command_dump(const struct options *options)
{
    struct inputs inputs = inputs_open(&options->operands);
    FOR_EACH(trace, &inputs.traces) {
        struct symbols symbols = symbols_for(trace);
        print_line(header_json(trace), options->json);
        struct cursor cursor = cursor_open(trace);
        for (struct record record; cursor_next(&cursor, &record);) {
            symbols_define(&symbols, &record);
            print_line(record_json(&record, &symbols), options->json);
        }
        cursor_close(&cursor);
        if (trace->damage)
            complain("%s: %s", trace->name, trace->damage);
        symbols_release(&symbols);
        trace_close(trace);
    }
    RELEASE(&inputs.traces);
    return STATUS_PASS;
}
