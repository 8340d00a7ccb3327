#include "baseline.h"

#include "findings/blame.h"
#include "read/json_file.h"

#define HOW_TO_SAVE "Save a baseline with: graphwatch check --json TRACE > FILE"

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key)) ?: "";
    return printable(text, strlen(text));
}

/* A tool that rewrote the file may have turned whole numbers into reals. */
static uint64_t as_unsigned(const json_t *value)
{
    double number = json_number_value(value);
    return number > 0 ? (uint64_t)MIN(number, 0x1p63) : 0;
}

static uint64_t number_in(const json_t *object, const char *key)
{
    return as_unsigned(json_object_get(object, key));
}

static struct place read_guilty_place(const json_t *array)
{
    location_list locations = {0};
    size_t index;
    const json_t *entry;
    json_array_foreach(array, index, entry) {
        struct place place = {text_in(entry, "file"), number_in(entry, "line"), text_in(entry, "function")};
        PUSH(&locations, (struct location){text_in(entry, "role"), place, NULL});
    }
    struct place guilty = guiltiest(&locations);
    RELEASE(&locations);
    return guilty;
}

/* A rule that this release lacks has nothing to be compared with, and an earlier regression excuses no later one. */
static void read_finding(struct baseline *baseline, json_t *object)
{
    struct old_finding old = {.rule = rule_with_name(text_in(object, "rule")),
                              .cause = text_in(object, "cause"),
                              .headline = text_in(object, "message"),
                              .place = read_guilty_place(json_object_get(object, "locations"))};
    const char *severity = text_in(object, "severity"), *key;
    if (old.rule == RULE_COUNT || old.rule == RULE_regression)
        return;
    while (old.severity < SEVERITY_ERROR && strcmp(severity_name(old.severity), severity) != 0)
        old.severity++;
    const json_t *value;
    json_object_foreach(object, key, value) {
        if (json_is_number(value))
            PUSH(&old.figures, (struct figure){{.key = format("%s", key)}, as_unsigned(value)});
    }
    PUSH(&baseline->findings, old);
}

static void read_process(struct baseline *baseline, const json_t *object, const char *path)
{
    static const char *const keys[] = {
        "steps",         "recordings",   "launches", "peak_allocated_bytes", "peak_reserved_bytes",
        "graph_kernels", "eager_kernels"};
    uint64_t values[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!json_is_number(json_object_get(object, keys[i])))
            fatal("--baseline %s: a process has no number \"%s\". " HOW_TO_SAVE, path, keys[i]);
        values[i] = number_in(object, keys[i]);
    }
    add_to_totals(&baseline->totals,
                  (struct job_totals){values[0], values[1], values[2], values[3], values[4], values[5], values[6],
                                      json_is_true(json_object_get(object, "autotuned"))});
}

const struct baseline *baseline_read(const char *path)
{
    const char *problem;
    json_t *document = read_json_file(path, &problem), *entry;
    if (!document)
        fatal("--baseline %s: %s. " HOW_TO_SAVE, path, problem);
    json_t *findings = json_object_get(document, "findings"), *processes = json_object_get(document, "processes");
    if (!json_is_array(findings) || !json_array_size(processes) || !json_object_get(document, "verdict"))
        fatal("--baseline %s: this JSON is not that of check. " HOW_TO_SAVE, path);
    struct baseline *baseline = keep(sizeof *baseline);
    size_t index;
    json_array_foreach(findings, index, entry) {
        read_finding(baseline, entry);
    }
    json_array_foreach(processes, index, entry) {
        read_process(baseline, entry, path);
    }
    json_decref(document);
    return baseline;
}
