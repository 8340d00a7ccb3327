#include "python_locals.h"

#include "base/shim.h"
#include "lookup/real_functions.h"
#include "python_stack.h"

#include <dlfcn.h>
#include <string.h>

/* The likeliest come first: vLLM's, SGLang's, and what people write by hand. */
static const char *const size_names[] = {"num_tokens", "bs", "batch_size", "bucket", "batch", "size", "tokens"};

enum { OBJECT_TYPE = 8, LENGTH = 16, CELL_CONTENTS = 16, FIRST_DIGIT = 24, REFERENCE_TAGS = 3 };

static const struct layout {
    int minor;
    int values; /* in a frame */
    int names;  /* in a code object: a tuple */
    int tuple_items, ascii_text;
    int one_digit; /* the length field of a positive int below 2^30 */
} layouts[] = {
    {10, 352, 72, 24, 48, 1}, {11, 72, 96, 24, 48, 1}, {12, 72, 96, 24, 40, 8},
    {13, 72, 96, 24, 40, 8},  {14, 80, 96, 32, 40, 8}, {15, 80, 96, 32, 40, 8},
};

static const struct layout *layout;
static const void *int_type, *cell_type;

void python_locals_prepare(void)
{
    if (!python_stack_supported() || layout)
        return;
    int_type = find_in(RTLD_DEFAULT, "PyLong_Type");
    cell_type = find_in(RTLD_DEFAULT, "PyCell_Type");
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        layout = layouts[i].minor == python_minor_version() ? &layouts[i] : layout;
}

/* From 3.14 on, a frame's references carry tags, and some are no objects. */
static const char *object_in(uintptr_t reference)
{
    enum { NO_OBJECT = 2 };
    const char *object = reference & NO_OBJECT ? NULL : (const char *)(reference & ~REFERENCE_TAGS);
    return object && AT(void *, object, OBJECT_TYPE) == cell_type ? AT(char *, object, CELL_CONTENTS) : object;
}

static const char *item_of(const char *tuple, size_t index)
{
    return AT(char *, tuple, layout->tuple_items + index * sizeof tuple);
}

/* 3.10 has three tuples of names, for one row of values. */
static size_t count_name_tuples(void)
{
    return layout->minor == 10 ? 3 : 1;
}

static const char *name_tuple(const char *code, size_t index)
{
    static const int further[] = {0, 16, 8}; /* the plain variables, the cells, and the free ones */
    return AT(char *, code, layout->names + further[index]);
}

void python_visit_variables(struct python_frame frame, python_variable_visitor *visit, void *state)
{
    for (size_t tuple = 0, slot = 0; tuple < count_name_tuples(); tuple++) {
        const char *names = name_tuple(frame.code, tuple);
        for (size_t i = 0; i < AT(size_t, names, LENGTH); i++)
            visit(item_of(names, i), (const uintptr_t *)(frame.frame + layout->values) + slot++, state);
    }
}

const char *python_variable_value(const uintptr_t *place)
{
    return object_in(*place);
}

const char *python_closure_name(const char *code, size_t index, size_t cells)
{
    const char *names = name_tuple(code, count_name_tuples() - 1);
    size_t count = AT(size_t, names, LENGTH);
    return cells <= count ? item_of(names, count - cells + index) : NULL;
}

/* 0 for anything but a small positive int. */
static uint32_t size_in(const char *object)
{
    enum { IMMORTAL = 4 };
    bool is_size = object && AT(void *, object, OBJECT_TYPE) == int_type &&
                   (AT(long, object, LENGTH) & (layout->one_digit > 1 ? ~IMMORTAL : ~0)) == layout->one_digit;
    return is_size ? AT(uint32_t, object, FIRST_DIGIT) : 0;
}

static bool is_named(const char *string, const char *name)
{
    return AT(size_t, string, LENGTH) == strlen(name) && !memcmp(string + layout->ascii_text, name, strlen(name));
}

struct receiver_visit {
    bool (*visit)(const char *object, void *state); /* NULL once it has had enough */
    void *state;
};

static void visit_receiver(struct python_frame frame, void *state)
{
    struct receiver_visit *visit = state;
    const char *names = name_tuple(frame.code, 0);
    if (!visit->visit || !AT(size_t, names, LENGTH) || !is_named(item_of(names, 0), "self"))
        return;
    const char *object = object_in(AT(uintptr_t, frame.frame, layout->values));
    if (object && !visit->visit(object, visit->state))
        visit->visit = NULL;
}

void python_visit_receivers(bool (*visit)(const char *object, void *state), void *state)
{
    if (python_stack_supported() && layout)
        python_visit_frames(python_this_thread(), visit_receiver, &(struct receiver_visit){visit, state});
}

struct search {
    size_t rank;
    struct named_size found;
    bool frame_has_such_name;
};

static void search_variable(const char *name, const uintptr_t *place, void *state)
{
    struct search *search = state;
    for (size_t rank = 0; rank < COUNT_OF(size_names); rank++) {
        if (!is_named(name, size_names[rank]))
            continue;
        search->frame_has_such_name = true;
        uint32_t size = rank <= search->rank ? size_in(object_in(*place)) : 0;
        if (size)
            *search = (struct search){rank, {size_names[rank], size}, true};
    }
}

/* Frames come from the innermost out, so of equal names the outermost wins: it is the loop over the sizes.
 * A server captures thousands of graphs under generated functions with as many variables, so those are read once. */
static void search_frame(struct python_frame frame, void *state)
{
    static uint64_t without_such_names[256];
    struct search *search = state;
    uint64_t code = python_code_identity(frame.code), *known = &without_such_names[code % COUNT_OF(without_such_names)];
    if (__atomic_load_n(known, __ATOMIC_RELAXED) == code)
        return;
    search->frame_has_such_name = false;
    python_visit_variables(frame, search_variable, search);
    if (!search->frame_has_such_name)
        __atomic_store_n(known, code, __ATOMIC_RELAXED);
}

struct named_size python_size_in_scope(void)
{
    struct search search = {.rank = COUNT_OF(size_names) - 1};
    if (python_stack_supported() && layout)
        python_visit_frames(python_this_thread(), search_frame, &search);
    return search.found;
}
