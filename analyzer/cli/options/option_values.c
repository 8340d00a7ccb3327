#include "option_values.h"

#include "gate/baseline.h"
#include "support/quantities.h"
#include "support/spelling.h"

#include <ctype.h>
#include <errno.h>

static uint64_t read_count(const struct option_row *row, const char *text, uint64_t least)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > INT64_MAX)
        fatal("--%s takes a whole number from %lu up, not '%s'", row->name, least, text);
    return value;
}

static uint64_t read_size(const struct option_row *row, const char *text)
{
    uint64_t bytes;
    if (!parse_size(text, &bytes))
        fatal("--%s takes a size such as 2GiB, \"2 GB\" or 1.5g, with a point and no comma, not '%s'", row->name, text);
    return bytes;
}

static uint64_t read_microseconds(const struct option_row *row, const char *text)
{
    uint64_t microseconds;
    if (!parse_duration(text, &microseconds) && !parse_duration(format("%ss", text), &microseconds))
        fatal("--%s takes a time such as 90s, 5min or 1:30, not '%s'", row->name, text);
    return microseconds;
}

static void read_moment(struct options *options, const struct option_row *row, const char *text)
{
    const char *step = starts_with(text, "step") ? text + strlen("step") + strspn(text + strlen("step"), " =:") : text;
    if (!strcmp(text, "peak") || !strcmp(text, "end")) {
        options->at = !strcmp(text, "peak") ? WHEN_PEAK : WHEN_END;
    } else if (*step && !step[strspn(step, "0123456789")]) {
        options->at = WHEN_STEP;
        options->at_value = read_count(row, step, 1);
    } else if (parse_duration(text, &options->at_value)) {
        options->at = WHEN_TIME;
    } else {
        fatal("--at takes a step such as 12, a time such as 90s or 1:30, peak, or end, not '%s'", text);
    }
}

static struct ignore read_ignore(const char *text)
{
    const char *colon = strchr(text, ':');
    if (colon && !colon[1])
        fatal("--ignore %s: the file is missing after the colon", text);
    return (struct ignore){rule_meant(format("%.*s", (int)strcspn(text, ":"), text)), colon ? colon + 1 : NULL};
}

static const char *read_ranks(const struct option_row *row, const char *text)
{
    if (!*text || text[strspn(text, "0123456789,- ")])
        fatal("--%s takes a list such as 0,4-7, not '%s'", row->name, text);
    return text;
}

static const char *read_path(const struct option_row *row, const char *text)
{
    if (!*text)
        fatal("--%s needs a %s, and was given an empty word", row->name, row->kind == KIND_folder ? "folder" : "file");
    return text;
}

unsigned read_choice(const char *taker, const char *words, const char *text)
{
    string_list choices = {0};
    for (char *rest = format("%s", words), *word; (word = strsep(&rest, "|"));)
        PUSH(&choices, word);
    const char *listed = "";
    for (size_t i = 0; i < choices.count; i++) {
        if (!strcmp(text, choices.items[i])) {
            RELEASE(&choices);
            return i + 1;
        }
        listed = format("%s%s%s", listed, !i ? "" : i + 1 < choices.count ? ", " : " or ", choices.items[i]);
    }
    fatal("%s takes %s, not '%s'%s", taker, listed, text, did_you_mean(text, &choices) ?: "");
}

enum rule_id rule_meant(const char *name)
{
    string_list names = {0};
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        PUSH(&names, rules[rule].name);
    const char *suggestion = did_you_mean(name, &names), *listed = "";
    FOR_EACH(known, &names) {
        listed = format("%s%s%s", listed, *listed ? ", " : "", *known);
    }
    RELEASE(&names);
    if (rule_with_name(name) == RULE_COUNT)
        fatal("there is no rule '%s'%s", name, suggestion ?: format("; the rules are %s", listed));
    return rule_with_name(name);
}

#define FIELD_OF(kind) (*(kind##_value *)((char *)options + row->offset))

void set_default(struct options *options, const struct option_row *row)
{
    if (row->kind == KIND_count || row->kind == KIND_positive || row->kind == KIND_size || row->kind == KIND_percent)
        FIELD_OF(count) = NO_LIMIT;
}

void set_option(struct options *options, const struct option_row *row, const char *text)
{
    switch (row->kind) {
    case KIND_flag:
        FIELD_OF(flag) = true;
        break;
    case KIND_text:
        FIELD_OF(text) = text;
        break;
    case KIND_file:
    case KIND_folder:
        FIELD_OF(file) = read_path(row, text);
        break;
    case KIND_choice:
        FIELD_OF(choice) = read_choice(format("--%s", row->name), row->value, text);
        break;
    case KIND_count:
    case KIND_positive:
        FIELD_OF(count) = read_count(row, text, row->kind == KIND_positive);
        break;
    case KIND_size:
        FIELD_OF(size) = read_size(row, text);
        break;
    case KIND_percent:
        FIELD_OF(percent) = read_count(row, format("%.*s", (int)strlen(text) - ends_with(text, "%"), text), 0);
        break;
    case KIND_microseconds:
        FIELD_OF(microseconds) = read_microseconds(row, text);
        break;
    case KIND_ranks:
        FIELD_OF(ranks) = read_ranks(row, text);
        break;
    case KIND_run:
        FIELD_OF(run) = !strcmp(text, "all") ? RUN_ALL : (long)read_count(row, text, 1);
        break;
    case KIND_moment:
        read_moment(options, row, text);
        break;
    case KIND_baseline:
        FIELD_OF(baseline) = baseline_read(read_path(row, text));
        break;
    case KIND_ignore:
        PUSH(&FIELD_OF(ignore), read_ignore(text));
        break;
    }
}
