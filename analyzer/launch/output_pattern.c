#include "output_pattern.h"

#include "model/code/symbols.h"
#include "read/open_trace.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

/* Each byte of `special` gets `escape` in front. */
static const char *escaped(const char *text, const char *special, const char *escape)
{
    const char *result = "";
    for (; *text; text++)
        result = format("%s%s%c", result, strchr(special, *text) ? escape : "", *text);
    return result;
}

/* Made absolute, so that processes which change their folder still write to the same place. */
const char *output_pattern(const char *asked)
{
    const char *folder = asked ? asked : getenv("GRAPHWATCH_OUTPUT");
    folder = folder && *folder ? folder : TRACE_DEFAULT_FOLDER;
    char here[PATH_MAX];
    if (*folder == '/' || starts_with(folder, "%q") || !getcwd(here, sizeof here))
        return folder;
    return format("%s/%s", escaped(here, "%", "%"), folder);
}

struct piece {
    enum { PIECE_TEXT, PIECE_HOST, PIECE_PROCESS, PIECE_VARIABLE } kind;
    const char *text; /* or the variable's name */
};

static struct piece next_piece(const char **pattern)
{
    const char *at = *pattern, *brace = starts_with(at, "%q{") ? strchr(at, '}') : NULL;
    if (brace) {
        *pattern = brace + 1;
        return (struct piece){PIECE_VARIABLE, format("%.*s", (int)(brace - at - 3), at + 3)};
    }
    if (*at == '%' && at[1] && strchr("hp%", at[1])) {
        *pattern += 2;
        return (struct piece){at[1] == 'h' ? PIECE_HOST : at[1] == 'p' ? PIECE_PROCESS : PIECE_TEXT, "%"};
    }
    *pattern += 1 + strcspn(at + 1, "%");
    return (struct piece){PIECE_TEXT, format("%.*s", (int)(*pattern - at), at)};
}

const char *expand_output(const char *pattern, string_list *unset)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *folder = "";
    while (*pattern) {
        struct piece piece = next_piece(&pattern);
        const char *text = piece.kind == PIECE_HOST       ? host
                           : piece.kind == PIECE_PROCESS  ? format("%d", getpid())
                           : piece.kind == PIECE_VARIABLE ? getenv(piece.text)
                                                          : piece.text;
        if (!text)
            PUSH(unset, piece.text);
        folder = format("%s%s", folder, text ?: piece.text);
    }
    return folder;
}

/* A launcher may give a variable another value in each process. One that holds a path is taken as it is here. */
static const char *as_glob(const char *pattern)
{
    const char *wildcards = "";
    while (*pattern) {
        struct piece piece = next_piece(&pattern);
        const char *value = piece.kind == PIECE_VARIABLE ? getenv(piece.text) : NULL;
        const char *literal = piece.kind == PIECE_TEXT                         ? piece.text
                              : value && (*value == '.' || strchr(value, '/')) ? value
                                                                               : NULL;
        wildcards = format("%s%s", wildcards, literal ? escaped(literal, "*?[\\", "\\") : "*");
    }
    return format("%s/*" TRACE_SUFFIX, wildcards);
}

/* A process describes itself first of all, so the first chunk is enough. */
static bool belongs_to(const char *path, const char *run)
{
    struct trace trace;
    if (trace_open(&trace, path))
        return false;
    struct symbols symbols = symbols_for(&trace);
    struct cursor cursor = cursor_open(&trace);
    bool belongs = false;
    for (struct record record; !belongs && cursor_next(&cursor, &record) && cursor.next_chunk == 1;) {
        symbols_define(&symbols, &record);
        belongs = record.tag == TAG_property &&
                  !strcmp(string_of(&symbols, record.property.key), "env." CHECK_VARIABLE) &&
                  !strcmp(string_of(&symbols, record.property.value), run);
    }
    cursor_close(&cursor);
    symbols_release(&symbols);
    trace_close(&trace);
    return belongs;
}

string_list traces_of_run(const char *pattern, const char *run)
{
    string_list paths = {0};
    glob_t found = {0};
    glob(as_glob(pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (belongs_to(found.gl_pathv[i], run))
            PUSH(&paths, format("%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}
