#include "wording.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *label, *text;
} advice_texts[ADVICE_COUNT] = {
#define ADVICE(id, key, label, text) {label, text},
#include "advice.def"
};

void say(struct wording *wording, const char *label, const char *text_format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, text_format);
    vsnprintf(text, sizeof text, text_format, arguments);
    va_end(arguments);
    PUSH(&wording->lines, (struct finding_line){label, printable(text, strlen(text))});
}

static const char *name_library_line(const struct library_line *line)
{
    return format("%s %s (%s)", place_name(line->place), line->function, line->package);
}

static bool is_in_library(const struct subject *subject)
{
    return *subject->place.file && same_place(subject->place, subject->route.library.place);
}

static const char *name_library_work(const struct route *route)
{
    return format("%s%s%s", name_library_line(&route->library), *route->routine ? ", under " : "", route->routine);
}

const char *cite(const struct subject *subject)
{
    if (is_in_library(subject))
        return name_library_work(&subject->route);
    return *subject->source ? format("%s  %s", place_name(subject->place), subject->source)
                            : place_name(subject->place);
}

void say_deeper_lines(struct wording *wording, const struct subject *subject)
{
    const struct route *route = &subject->route;
    if (*route->package.place.file)
        say(wording, "", "  in %s%s%s", name_library_line(&route->package), *route->package.source ? "  " : "",
            route->package.source);
    if (*route->library.place.file && !is_in_library(subject))
        say(wording, "", "  in %s", name_library_work(route));
}

void say_site(struct wording *wording, const struct subject *subject)
{
    say(wording, "", "  %s", cite(subject));
    say_deeper_lines(wording, subject);
    if (*subject->route.callers)
        say(wording, "", "  called from %s", subject->route.callers);
    if (*subject->range)
        say(wording, "", "  in the range %s", subject->range);
}

void say_stacks(struct wording *wording, const struct finding *finding)
{
    FOR_EACH_SUBJECT(subject, finding) {
        if (subject->route.stack.count)
            say(wording, "stack", "%s%s%s, innermost first", subject->type.role, *subject->type.role ? " at " : "",
                place_name(subject->place));
        FOR_EACH(frame, &subject->route.stack) {
            say(wording, "", "  %s", *frame);
        }
    }
}

static void say_one_advice(struct wording *wording, struct advice advice)
{
    const char *label = advice_texts[advice.id].label;
    for (char *rest = format("%s", advice_texts[advice.id].text), *line; (line = strsep(&rest, "\n")); label = "") {
        const char *gap = strstr(line, "{}");
        if (gap)
            say(wording, label, "%.*s%s%s", (int)(gap - line), line, advice.argument, gap + strlen("{}"));
        else
            say(wording, label, "%s", line);
    }
}

void say_advice(struct wording *wording, const struct finding *finding)
{
    for (size_t i = 0; !wording->has_advice && i < finding->advice.count; i++)
        say_one_advice(wording, finding->advice.items[i]);
    wording->has_advice = true;
}

const char *spell(enum unit unit, uint64_t value)
{
    switch (unit) {
    case UNIT_COUNT:
        return as_number(value);
    case UNIT_BYTES:
        return as_bytes(value);
    case UNIT_MICROSECONDS:
        return as_duration(value);
    default:
        return format("%lu%s", value, unit == UNIT_PERCENT ? "%" : "");
    }
}

const char *who(const struct finding *finding)
{
    return name_processes(&finding->processes);
}

const char *name_steps(const number_list *steps)
{
    return as_ranges("step", steps, 6);
}
