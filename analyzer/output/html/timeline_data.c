/* The timelines of the charted processes, as JSON. Strings and frames are stored once, and referred to by index.
 * Times are microseconds since the start of the job. rows.js names the fields of the rows. */
#include "page.h"

#include "analysis/loops.h"
#include "analysis/phase_text.h"
#include "diff/bodies.h"
#include "model/graphs/compare.h"
#include "output/json/json_values.h"
#include "support/words.h"
#include "timeline/timeline.h"

enum { POINTS_IN_ALL = 8000, MOST_POINTS = 4000, MOST_FRAMES = 20000, DEEPEST_STACK = 256 };
enum { MOST_MOVED = 5, MOST_CHANGES = 3, BYTES_PER_UNIT = 512 };

struct index {
    uint64_t key;
    size_t at;
    UT_hash_handle hh;
};

struct tables {
    const struct page *page;
    json_t *strings, *frames;
    struct index *by_text, *by_frame;
    const struct process *process;
    uint64_t start;
};

#define APPEND(array, ...) append_all(array, (json_t *[]){__VA_ARGS__, NULL})
#define ROW(...) APPEND(json_array(), __VA_ARGS__)

static json_t *append_all(json_t *array, json_t *const items[])
{
    while (*items)
        json_array_append_new(array, *items++);
    return array;
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *time_of(const struct tables *tables, uint64_t time)
{
    return number(tables->start + time);
}

static json_t *string(struct tables *tables, const char *text)
{
    struct index *index = TABLE_ENSURE(tables->by_text, hash_string(text));
    if (!index->at && *text) {
        index->at = json_array_size(tables->strings);
        APPEND(tables->strings, text_or_null(page_shorten(tables->page, text)));
    }
    return number(index->at);
}

static size_t frame_index(struct tables *tables, uint32_t id, int depth)
{
    const struct process *process = tables->process;
    const struct frame *frame = frame_of(&process->symbols, id);
    if (!frame->defined || depth == DEEPEST_STACK)
        return 0;
    struct index *index = TABLE_ENSURE(tables->by_frame, id);
    if (index->at || json_array_size(tables->frames) >= page_limit(tables->page, MOST_FRAMES))
        return index->at;
    size_t caller = frame_index(tables, frame->caller, depth + 1);
    struct place place = place_of_frame(process, id);
    const char *source = frame->owner == OWNER_USER ? source_line(process, place) : NULL;
    index->at = json_array_size(tables->frames);
    APPEND(tables->frames, ROW(number(caller), string(tables, place.file), number(place.line),
                               string(tables, place.function), number(frame->owner), string(tables, source ?: "")));
    return index->at;
}

static json_t *stack(struct tables *tables, uint32_t id)
{
    return number(frame_index(tables, id, 0));
}

static json_t *span_row(const struct tables *tables, const struct span *span, json_t *first)
{
    return ROW(time_of(tables, span->begin), number(span->end - span->begin), number(span->count), first);
}

static json_t *spans_json(const struct tables *tables, const struct spans *spans)
{
    json_t *rows = json_array();
    FOR_EACH(span, &spans->list) {
        APPEND(rows, span_row(tables, span, number(span->first)));
    }
    return rows;
}

static json_t *moved_json(struct tables *tables, const struct recording *recording)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(recording->moved.count, MOST_MOVED); i++) {
        const struct moved_input *moved = &recording->moved.items[i];
        const char *size = as_bytes(moved->size);
        APPEND(rows,
               ROW(string(tables, moved->certain ? size : format("%s (likely)", size)), stack(tables, moved->stack)));
    }
    return rows;
}

static const char *describe_change(const struct contrast *change)
{
    const char *before = change->values[SIDE_A], *now = change->values[SIDE_B];
    return before && now ? format("  %s, was %s: %s", now, before, change->subject)
                         : format("  %s: %s (%s)", now ? "new" : "gone", change->subject, now ?: before);
}

static json_t *changes_json(struct tables *tables, const struct recording *recording, struct succession succession)
{
    json_t *lines = json_array();
    if (!succession.previous)
        return lines;
    const struct body *bodies[SIDES] = {succession.previous->body, recording->body};
    if (!bodies[SIDE_A] || !bodies[SIDE_B])
        return APPEND(lines, string(tables, "its contents could not all be read"));
    difference_list differences = {0};
    compare_bodies(&differences, bodies, MOST_CHANGES);
    compare_tensors(&differences, succession.previous->allocated, recording->allocated);
    FOR_EACH(difference, &differences) {
        APPEND(lines, string(tables, difference->headline));
        FOR_EACH(change, &difference->changes) {
            APPEND(lines, string(tables, describe_change(change)));
        }
    }
    if (!differences.count)
        APPEND(lines, string(tables, succession.other_addresses ? "the same kernels, shapes and arguments"
                                                                : "the same kernels, shapes, arguments and inputs"));
    if (succession.other_addresses)
        APPEND(lines, string(tables, format("%s at another address", counted(succession.other_addresses, "input"))));
    release_differences(&differences);
    return lines;
}

/* One of the KINDS of rows.js. */
static const char *kind_of(enum relation relation)
{
    switch (relation) {
    case RELATION_FIRST:
    case RELATION_OTHER_INPUT:
        return "first";
    case RELATION_MOVED_INPUT:
        return "moved";
    case RELATION_SCALAR:
    case RELATION_SHAPE:
        return "reshaped";
    case RELATION_STRUCTURE:
        return "restructured";
    default:
        return "repeated";
    }
}

static json_t *recording_row(struct tables *tables, const struct timeline *timeline, const struct span *span)
{
    const struct recording *recording = history_find(&tables->process->history, span->first);
    struct succession succession = succession_of(timeline, recording->id);
    return APPEND(span_row(tables, span, number(recording->id)), number(recording->group->number),
                  number(recording->step), recording->body ? number(recording->body->nodes.count) : json_null(),
                  number(recording->launches), number(recording->stall), stack(tables, recording->stack),
                  stack(tables, recording->context), string(tables, kind_of(recording->relation)),
                  number(recording->compared_with ? recording->compared_with->id : 0),
                  string(tables, describe_difference(recording)), moved_json(tables, recording),
                  number(succession.previous ? succession.previous->id : 0),
                  changes_json(tables, recording, succession), string(tables, recording->range ?: ""));
}

static json_t *lane_json(struct tables *tables, const struct timeline *timeline, const struct lane *lane)
{
    const struct recording *first = lane->group->recordings.items[0];
    const char *name = format("%s  %s", as_number(lane->group->number),
                              recording_is_empty(first) && lane->recording_count == 1
                                  ? "an empty graph"
                                  : place_name(place_of_recording(tables->process, first)));
    json_t *object = json_object(), *recordings = json_array();
    SET(object, "name", string(tables, lane->groups > 1 ? counted(lane->groups, "other group") : name));
    SET(object, "totals",
        string(tables,
               format("%s, %s", counted(lane->recording_count, "recording"), counted(lane->replay_count, "replay"))));
    FOR_EACH(span, &lane->recordings.list) {
        APPEND(recordings, recording_row(tables, timeline, span));
    }
    SET(object, "recordings", recordings);
    SET(object, "replays", spans_json(tables, &lane->replays));
    return object;
}

/* The cache comes and goes, and would shake every part that lay on it. So it goes on top, under the rest. */
static enum part stacked_at(enum part place)
{
    return place < PART_CACHED || place == PART_REST ? place : place == PART_REST - 1 ? PART_CACHED : place + 1;
}

static json_t *memory_json(struct tables *tables, const struct memory_series *series)
{
    json_t *object = json_object(), *times = json_array(), *in_use = json_array(), *parts = json_array();
    FOR_EACH(level, &series->levels) {
        APPEND(times, time_of(tables, level->time));
        APPEND(in_use, number(level->in_use / BYTES_PER_UNIT));
    }
    for (enum part place = 0; place < PART_COUNT; place++) {
        enum part part = stacked_at(place);
        if (!series_has_part(series, part))
            continue;
        json_t *units = json_array();
        FOR_EACH(level, &series->levels) {
            APPEND(units, number(rounded_ratio(level->parts[part], BYTES_PER_UNIT)));
        }
        APPEND(parts, json_pack("{s:o, s:i, s:b, s:o}", "name",
                                string(tables, part_name(&tables->process->ledger, part) ?: "a library"), "colour",
                                part, "isRest", part == PART_REST, "units", units));
    }
    SET(object, "device", number(series->device));
    SET(object, "times", times);
    SET(object, "inUse", in_use);
    SET(object, "parts", parts);
    return object;
}

static json_t *phase_spans_json(struct tables *tables)
{
    enum { MOST_PHASE_SPANS = 1000 };
    const struct phases *phases = &tables->process->phases;
    json_t *rows = json_array();
    for (size_t i = 0; phases->spans.count > 1 && i < MIN(phases->spans.count, MOST_PHASE_SPANS); i++) {
        const struct phase_span *span = &phases->spans.items[i];
        APPEND(rows, ROW(time_of(tables, span->began), time_of(tables, span->ended),
                         string(tables, name_phase(tables->process, span->phase))));
    }
    return rows;
}

static json_t *process_timeline_json(struct tables *tables, const struct timeline *timeline)
{
    const struct process *process = tables->process;
    json_t *lanes = json_array(), *collectives = json_array(), *markers = json_array(), *memory = json_array();
    FOR_EACH(lane, &timeline->lanes) {
        APPEND(lanes, lane_json(tables, timeline, lane));
    }
    FOR_EACH(span, &timeline->collectives.list) {
        APPEND(collectives, span_row(tables, span, string(tables, string_of(&process->symbols, span->first))));
    }
    FOR_EACH(marker, &timeline->markers.list) {
        APPEND(markers, ROW(time_of(tables, marker->time), string(tables, marker->name), string(tables, marker->text),
                            stack(tables, marker->site.stack), stack(tables, marker->site.context)));
    }
    FOR_EACH(series, &timeline->memory) {
        if (series->levels.count)
            APPEND(memory, memory_json(tables, series));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "name",
                     string(tables, process_name(process)), "phases", phase_spans_json(tables), "rank",
                     rank_json(process), "begin", time_of(tables, 0), "end", time_of(tables, process->duration),
                     "steps", spans_json(tables, &timeline->steps), "lanes", lanes, "collectives", collectives,
                     "markers", markers, "memory", memory);
}

/* Inside a script element, only a < can end the data early. */
static int put_json_piece(const char *bytes, size_t length, void *file)
{
    for (size_t at = 0; at < length; at++) {
        if (bytes[at] == '<')
            fputs("\\u003c", file);
        else
            fputc(bytes[at], file);
    }
    return 0;
}

void put_timeline_data(const struct page *page)
{
    struct tables tables = {.page = page, .strings = ROW(json_string("")), .frames = ROW(json_null())};
    size_t points = page_limit(page, MIN(POINTS_IN_ALL / MAX(page->charted.count, 1), MOST_POINTS));
    uint64_t origin = UINT64_MAX;
    FOR_EACH(process, &page->job->processes) {
        origin = MIN(origin, (*process)->trace.header.start_us);
    }
    json_t *processes = json_array();
    FOR_EACH(process, &page->charted) {
        tables.process = *process;
        tables.start = (*process)->trace.header.start_us - origin;
        struct timeline timeline = timeline_of(*process, page->outcome, points);
        APPEND(processes, process_timeline_json(&tables, &timeline));
        timeline_release(&timeline);
        HASH_CLEAR(hh, tables.by_frame);
    }
    HASH_CLEAR(hh, tables.by_text);
    json_t *document = json_pack("{s:i, s:o, s:o, s:o}", "bytesPerUnit", BYTES_PER_UNIT, "strings", tables.strings,
                                 "frames", tables.frames, "processes", processes);
    put(page, "<script type=\"application/json\" id=\"data\">");
    json_dump_callback(document, put_json_piece, page->file, JSON_COMPACT);
    put(page, "</script>\n");
    json_decref(document);
}
