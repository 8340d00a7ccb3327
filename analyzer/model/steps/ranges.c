#include "ranges.h"

#include "support/table.h"
#include "trace_ranges.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

enum { MOST_LEVELS = 4, NAME_SIZE = 128, TITLE_SIZE = 2 * NAME_SIZE, LABEL_SIZE = MOST_LEVELS * (TITLE_SIZE + 8) };

struct label {
    uint64_t key;
    const char *text;
    UT_hash_handle hh;
};

static const char *step_pattern;

void choose_step_range(const char *pattern)
{
    step_pattern = pattern;
}

const char *step_range(void)
{
    return step_pattern;
}

static int write_title(char *text, size_t size, const char *domain, const char *name)
{
    return snprintf(text, size, "%.*s%s%s", NAME_SIZE - 1, domain, *domain ? ":" : "", name);
}

const char *range_title(const char *domain, const char *name)
{
    char title[TITLE_SIZE];
    write_title(title, sizeof title, domain, name);
    return printable(title, strlen(title));
}

static bool matches(const char *text)
{
    return !strcmp(step_pattern, text) || !fnmatch(step_pattern, text, 0);
}

static bool is_step(const char *domain, const char *name)
{
    char title[TITLE_SIZE];
    return step_pattern && (matches(name) || (write_title(title, sizeof title, domain, name) && matches(title)));
}

/* With the pattern "step*", a range "step_optimizer" inside "step 3" begins no step. */
static bool is_inside_step(const struct ranges *ranges, uint64_t thread)
{
    FOR_EACH(range, &ranges->open) {
        if (range->thread == thread && range->id == RANGE_PUSHED && is_step(range->domain, range->name))
            return true;
    }
    return false;
}

static void drop(struct ranges *ranges, size_t index)
{
    free(ranges->open.items[index].name);
    memmove(&ranges->open.items[index], &ranges->open.items[index + 1],
            (--ranges->open.count - index) * sizeof *ranges->open.items);
    ranges->cached_label = NULL;
}

static void drop_all(struct ranges *ranges)
{
    while (ranges->open.count)
        drop(ranges, ranges->open.count - 1);
}

/* A run can have millions of names, so they are not kept beyond their ranges. */
static char *copy_name(const struct symbols *symbols, uint32_t id, struct text text)
{
    char *name =
        id ? strndup(string_of(symbols, id), NAME_SIZE - 1) : strndup(text.bytes, MIN(text.length, NAME_SIZE - 1));
    if (!name)
        fatal("out of memory");
    return name;
}

static struct range_event begin(struct ranges *ranges, struct open_range range)
{
    bool begins_step = is_step(range.domain, range.name) && !is_inside_step(ranges, range.thread);
    if (ranges->open.count == TRACE_MAX_OPEN_RANGES)
        drop(ranges, 0);
    PUSH(&ranges->open, range);
    ranges->cached_label = NULL;
    return (struct range_event){range.domain, range.name, begins_step};
}

static void end(struct ranges *ranges, uint64_t id, const char *domain)
{
    for (size_t i = ranges->open.count; i--;) {
        const struct open_range *range = &ranges->open.items[i];
        if (range->id == id && !strcmp(range->domain, domain) &&
            (id != RANGE_PUSHED || range->thread == ranges->thread))
            return drop(ranges, i);
    }
}

static struct range_event mark(struct ranges *ranges, const char *domain, char *name)
{
    free(ranges->last_mark);
    ranges->last_mark = name;
    return (struct range_event){domain, name, is_step(domain, name) && !is_inside_step(ranges, ranges->thread)};
}

struct range_event ranges_read(struct ranges *ranges, const struct symbols *symbols, const struct record *record)
{
    const struct record_range_begin *begun = &record->range_begin;
    const struct record_open_range *open = &record->open_range;
    struct range_event event = {0};
    switch ((int)record->tag) {
    case TAG_thread:
        ranges->thread = record->thread.id;
        break;
    case TAG_epoch_begin:
        ranges->epoch = record->epoch_begin.index;
        drop_all(ranges);
        break;
    case TAG_open_range:
        event = begin(ranges, (struct open_range){open->id, open->thread, string_of(symbols, open->domain),
                                                  copy_name(symbols, 0, open->name)});
        /* Only those of the first epoch began unseen. */
        return ranges->epoch ? (struct range_event){0} : event;
    case TAG_range_begin:
        return begin(ranges, (struct open_range){begun->id, ranges->thread, string_of(symbols, begun->domain),
                                                 copy_name(symbols, begun->name, begun->rare_name)});
    case TAG_range_end:
        end(ranges, record->range_end.id, string_of(symbols, record->range_end.domain));
        break;
    case TAG_mark:
        return mark(ranges, string_of(symbols, record->mark.domain),
                    copy_name(symbols, record->mark.name, record->mark.rare_name));
    default:
        break;
    }
    return event;
}

void ranges_release(struct ranges *ranges)
{
    drop_all(ranges);
    RELEASE(&ranges->open);
    HASH_CLEAR(hh, ranges->labels);
    free(ranges->last_mark);
    *ranges = (struct ranges){0};
}

/* Writes the innermost few ranges, and returns the length. */
static size_t write_label(char label[LABEL_SIZE], const struct ranges *ranges, uint64_t thread)
{
    const struct open_range *levels[MOST_LEVELS + 1];
    size_t count = 0, length = 0;
    for (size_t i = ranges->open.count; i-- && count <= MOST_LEVELS;)
        if (ranges->open.items[i].thread == thread && *ranges->open.items[i].name)
            levels[count++] = &ranges->open.items[i];
    *label = '\0';
    while (count--) {
        length += snprintf(label + length, LABEL_SIZE - length, "%s",
                           count == MOST_LEVELS ? "..."
                           : length             ? " > "
                                                : "");
        if (count < MOST_LEVELS)
            length += write_title(label + length, TITLE_SIZE, levels[count]->domain, levels[count]->name);
    }
    return length;
}

const char *ranges_label(const struct ranges *ranges, uint64_t thread)
{
    char label[LABEL_SIZE];
    size_t length = write_label(label, ranges, thread);
    return length ? printable(label, length) : NULL;
}

static void blank_numbers(char *text)
{
    char *kept = text;
    for (const char *at = text; *at; at++) {
        bool is_digit = isdigit((unsigned char)*at);
        if (!is_digit || !isdigit((unsigned char)at[1]))
            *kept++ = (char)(is_digit ? '#' : *at);
    }
    *kept = '\0';
}

NOT_INLINED const char *ranges_general_label(struct ranges *ranges, uint64_t thread)
{
    if (!ranges->open.count)
        return NULL;
    if (!ranges->cached_label || ranges->cached_thread != thread) {
        char text[LABEL_SIZE];
        write_label(text, ranges, thread);
        blank_numbers(text);
        uint64_t key = hash_string(text);
        struct label *label = TABLE_ENSURE(ranges->labels, key);
        label->text = label->text ?: printable(text, strlen(text));
        ranges->cached_label = label->text;
        ranges->cached_thread = thread;
    }
    return *ranges->cached_label ? ranges->cached_label : NULL;
}
