#include "demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

enum { MAX_SHORT_NAME = 60, MOST_DEMANGLED_BYTES = 1 << 20, MOST_TEMPLATE_PAIRS = 1 << 14 };

struct spelling {
    VECTOR(char) text;
    jmp_buf too_long;
};

/* A name can refer to its own parts, and so double in length with every few bytes. */
static void spell(const char *piece, size_t length, void *state)
{
    struct spelling *spelling = state;
    if (spelling->text.count + length > MOST_DEMANGLED_BYTES)
        longjmp(spelling->too_long, 1); /* the demangler keeps all that it has on the stack */
    EXTEND(&spelling->text, spelling->text.count + length + 1);
    memcpy(spelling->text.items + --spelling->text.count - length, piece, length);
}

/* The demangler takes up to 64 bytes of stack for each pair of a template and a reference to a template's parameter. */
static bool fits_the_stack(const char *name)
{
    uint64_t templates = 0, references = 0;
    for (const char *at = name; *at; at++) {
        templates += *at == 'I';
        references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return templates * references <= MOST_TEMPLATE_PAIRS;
}

static bool spell_out(const char *name, int options, struct spelling *spelling)
{
    if (setjmp(spelling->too_long))
        return false;
    return starts_with(name, "_") && fits_the_stack(name) && cplus_demangle_v3_callback(name, options, spell, spelling);
}

/* The caller frees the result, which is NULL for a name that is not mangled, or that passes the limits. */
static char *demangle(const char *name, int options)
{
    struct spelling spelling = {0};
    /* The demangler's default limit refuses names of over 1,024 bytes, and ATen has longer ones. */
    if (!spell_out(name, options | DMGL_NO_RECURSE_LIMIT * (strlen(name) <= 4096), &spelling))
        RELEASE(&spelling.text);
    return spelling.text.items;
}

const char *full_name(const char *name)
{
    char *full = demangle(name, DMGL_PARAMS | DMGL_RET_DROP);
    const char *kept = full ? format("%s", full) : name;
    free(full);
    return kept;
}

static int nesting_change(char character)
{
    return (character == '<' || character == '(' || character == '{' || character == '[') -
           (character == '>' || character == ')' || character == '}' || character == ']');
}

static size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* The most telling identifier among template arguments: the last that names an operation and not its wrapper. */
static const char *functor_in(const char *arguments)
{
    static const char *const telling[] = {"unctor", "_kernel", "Ops", "_cuda", NULL};
    static const char *const wrappers[] = {"gpu_kernel", "launch_", "gpu_index_kernel", NULL};
    const char *found = NULL;
    for (const char *at = arguments; *at; at += MAX(identifier_length(at), 1)) {
        char word[MAX_SHORT_NAME] = "";
        memcpy(word, at, MIN(identifier_length(at), sizeof word - 1));
        if (contains_any(word, telling) && !contains_any(word, wrappers))
            found = at;
    }
    return found;
}

const char *shorten_name(const char *name)
{
    char *full = demangle(name, 0);
    const char *text = full ? full : name, *last = text;
    int depth = 0;
    for (const char *at = text; full && *at; depth += nesting_change(*at++))
        if (!depth && at[0] == ':' && at[1] == ':')
            last = at + 2;
    int length = full && identifier_length(last) ? identifier_length(last) : strlen(last);
    const char *functor = functor_in(last + length);
    const char *shortened = functor ? format("%.*s<%.*s>", length, last, (int)identifier_length(functor), functor)
                                    : format("%.*s", length, last);
    free(full);
    return strlen(shortened) > MAX_SHORT_NAME ? format("%s...", printable(shortened, MAX_SHORT_NAME - 3)) : shortened;
}

string_list parameter_types(const char *name)
{
    string_list types = {0};
    char *full = demangle(name, DMGL_PARAMS | DMGL_ANSI);
    if (full && ends_with(full, ")")) {
        const char *close = full + strlen(full) - 1, *start = close;
        for (int depth = -1; depth && start > full;)
            depth += nesting_change(*--start);
        int depth = 0;
        for (const char *at = ++start; at <= close; depth += nesting_change(*at++)) {
            if (!depth && at > start && (*at == ',' || at == close)) {
                PUSH(&types, format("%.*s", (int)(at - start), start));
                start = at + 2;
            }
        }
    }
    free(full);
    return types;
}
