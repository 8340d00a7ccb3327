#include "source_text.h"

#include <ctype.h>

enum { LONGEST_FUNCTION = 200, LINES_FROM_GUARD = 3, LONGEST_STATEMENT = 24 };

const char *line_as_run(const struct process *process, struct place place)
{
    const char *line = source_line(process, place);
    return line && !ends_with(line, NEWER_THAN_RUN) ? line : NULL;
}

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool is_quote(char character)
{
    return character == '\'' || character == '"';
}

/* The end of the expression, if the line has it here. */
static const char *match(const char *line, const char *at, const char *expression)
{
    if (at > line && (is_in_name(at[-1]) || at[-1] == '.' || is_quote(at[-1])))
        return NULL;
    for (; *expression; at++, expression++)
        if (*at != *expression && !(is_quote(*at) && is_quote(*expression)))
            return NULL;
    return is_in_name(*at) ? NULL : at;
}

static bool is_assignment(const char *rest)
{
    rest += strspn(rest, " ");
    return rest[0] == '=' && rest[1] != '=';
}

bool line_reads(const char *line, const char *expression, bool counts_as_index)
{
    int brackets = 0;
    for (const char *at = line, *end; *at && *at != '#'; at++) {
        brackets += (*at == '[') - (*at == ']');
        if ((end = match(line, at, expression)) && !(*end && strchr(".[(", *end)) && !is_assignment(end) &&
            (counts_as_index || !brackets))
            return true;
    }
    return false;
}

static bool has_name_before(const char *line, const char *end, const char *name)
{
    for (const char *at = line; end && at < end; at++)
        if (match(line, at, name))
            return true;
    return false;
}

bool is_shadowed(const struct process *process, struct place place, const char *name)
{
    bool is_assigned = false;
    for (int back = 0; place.line && back < LONGEST_FUNCTION; back++, place.line--) {
        const char *line = line_as_run(process, place) ?: "", *end = strchr(line, '\0');
        if ((starts_with(line, "global ") || starts_with(line, "nonlocal ")) && has_name_before(line, end, name))
            return false;
        if (starts_with(line, "def ") || strstr(line, "lambda"))
            return is_assigned || has_name_before(line, strrchr(line, ':') ?: end, name);
        is_assigned |=
            has_name_before(line, starts_with(line, "for ") ? strstr(line, " in ") : strstr(line, " = "), name);
    }
    return true;
}

bool text_overwrites(const char *statement, const char *variable)
{
    const char *sign = statement;
    while (is_in_name(*sign) || *sign == ',' || *sign == ' ')
        sign++;
    return is_assignment(sign) && has_name_before(statement, sign, variable) &&
           !has_name_before(sign, strchr(sign, '\0'), variable);
}

bool statement_overwrites(const struct process *process, struct place place, const char *variable)
{
    const char *statement = "";
    for (int lines = 0, brackets = 0; lines < LONGEST_STATEMENT; lines++, place.line++) {
        const char *line = line_as_run(process, place);
        if (!line || ends_with(line, "...") || ends_with(line, "\\")) /* the rest of it is unknown */
            return false;
        for (const char *at = line; *at && *at != '#'; at++)
            brackets += !!strchr("([{", *at) - !!strchr(")]}", *at);
        statement = format("%s%.*s ", statement, (int)strcspn(line, "#"), line);
        if (brackets <= 0)
            return !brackets && text_overwrites(statement, variable);
    }
    return false;
}

bool is_made_on_first_use(const struct process *process, struct place place, const char *path)
{
    static const char *const tests[] = {" is None", " not in ", "not hasattr(", NULL};
    char *name = format("%s", path), *end = strchr(name, '\0');
    while (end > name && !is_in_name(end[-1]))
        *--end = '\0';
    const char *start = end;
    while (start > name && is_in_name(start[-1]))
        start--;
    /* A plain variable may be a sum of the capture's own. */
    if (!*start || !strpbrk(path, ".[") || !strstr(line_as_run(process, place) ?: "", start))
        return false;
    for (int back = 0; place.line && back <= LINES_FROM_GUARD; back++, place.line--) {
        const char *line = line_as_run(process, place) ?: "";
        if (starts_with(line, "if ") || starts_with(line, "else"))
            return contains_any(line, tests) && strstr(line, start);
    }
    return false;
}
