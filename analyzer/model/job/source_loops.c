#include "source_loops.h"

/* Python allows no more levels of indentation. */
enum { DEEPEST_BLOCK = 100 };

struct open_block {
    size_t indent;
    bool is_function, is_loop;
    enum loop_items items;
};

/* The statements around a line, from the outermost in, and the line itself. */
struct nesting {
    struct open_block blocks[DEEPEST_BLOCK];
    size_t depth;
    int brackets;
    char quote; /* of the string that is open */
    bool is_long_string;
};

/* Blanks out strings and the comment, and counts the brackets. */
static void keep_code(struct nesting *nesting, char *line)
{
    for (char *at = line; *at; at++) {
        bool is_triple = at[1] == *at && at[2] == *at;
        if (nesting->quote) {
            size_t length = *at == '\\' && at[1] ? 2 : 1;
            if (*at == nesting->quote && (is_triple || !nesting->is_long_string)) {
                length = nesting->is_long_string ? 3 : 1;
                nesting->quote = '\0';
            }
            at = (char *)memset(at, ' ', length) + length - 1;
        } else if (*at == '#') {
            *at = '\0';
            break;
        } else if (*at == '"' || *at == '\'') {
            nesting->quote = *at;
            nesting->is_long_string = is_triple;
            at += is_triple ? 2 : 0;
        } else {
            nesting->brackets += !!strchr("([{", *at) - !!strchr(")]}", *at);
        }
    }
}

static enum loop_items items_of(const char *header)
{
    static const char *const of_layers[] = {"layers",      "n_layer",    "modules(", "children(",
                                            "parameters(", "state_dict", ".blocks",  NULL};
    static const char *const of_tokens[] = {"tokens", "_len", NULL};
    const char *start = starts_with(header, "while ") ? NULL : strstr(header, " in "),
               *items = start ? format("%.*s", (int)strcspn(start, ":"), start) : "";
    return contains_any(items, of_layers)                              ? OVER_LAYERS
           : strstr(items, "range(") && contains_any(items, of_tokens) ? OVER_TOKENS
                                                                       : OVER_ANYTHING;
}

static void add_line(struct nesting *nesting, char *line)
{
    bool goes_on = nesting->brackets > 0 || nesting->quote;
    keep_code(nesting, line);
    size_t indent = strspn(line, " \t\r\n");
    const char *code = line + indent;
    if (!*code)
        return;
    while (!goes_on && nesting->depth && nesting->blocks[nesting->depth - 1].indent >= indent)
        nesting->depth--;
    if (!goes_on && nesting->depth < DEEPEST_BLOCK)
        nesting->blocks[nesting->depth++] =
            (struct open_block){indent, .is_function = starts_with(code, "def ") || starts_with(code, "async def ")};
    struct open_block *block = nesting->depth ? &nesting->blocks[nesting->depth - 1] : NULL;
    const char *loop = starts_with(code, "for ") || starts_with(code, "while ") ? code : strstr(code, " for ");
    if (block && loop && !block->is_loop) {
        block->is_loop = true;
        block->items = items_of(loop);
    }
}

/* Returns whether the source is at hand. A comprehension's `for` may follow the line, so its statement is read whole.
 */
static bool find_outermost_loop(const struct process *process, struct place place, struct open_block *loop)
{
    bool has_changed;
    FILE *file = open_source(process, place, &has_changed);
    if (!file)
        return false;
    struct nesting nesting = {0};
    char *line = NULL;
    size_t capacity = 0;
    uint64_t number = 0;
    for (; (number < place.line || nesting.brackets > 0) && getline(&line, &capacity, file) >= 0; number++)
        add_line(&nesting, line);
    free(line);
    fclose(file);
    if (has_changed || number < place.line)
        return false;
    for (size_t i = nesting.depth; i-- && !nesting.blocks[i].is_function;)
        *loop = nesting.blocks[i].is_loop ? nesting.blocks[i] : *loop;
    return true;
}

static routine_set routines_begun_by(const struct process *process, const struct frame *frame)
{
    return frame->routines & ~frame_of(&process->symbols, frame->caller)->routines;
}

/* A thread's function may be started again and again, by a loop that is on no stack of its own. So the whole stack must
 * reach the program's top level. */
enum loop_items outermost_loop(const struct process *process, uint32_t stack, const char *function)
{
    VECTOR(const struct frame *) frames = {0};
    size_t within = 0;
    for (const struct frame *frame; (frame = frame_of(&process->symbols, stack))->defined; stack = frame->caller) {
        if (frame->native || starts_with(frame->file, "<frozen"))
            continue;
        PUSH(&frames, frame);
        within = strcmp(frame->function, function ?: "<module>") != 0 ? within : frames.count;
    }
    struct open_block loop = {0};
    while (!loop.is_loop && within-- &&
           find_outermost_loop(process, place_of_frame(process, frames.items[within]->id), &loop))
        if (loop.is_loop && routines_begun_by(process, frames.items[within]) & routines_that(ROLE_MAKES_TOKENS))
            loop.items = OVER_TOKENS;
    RELEASE(&frames);
    return loop.items;
}
