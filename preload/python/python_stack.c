/* CPython has no interface for this that neither allocates nor touches reference counts, so the structures are
 * read at their offsets, which are fixed within a minor version. */
#include "python_stack.h"

#include "base/containers.h"
#include "base/hot_path.h"
#include "base/shim.h"
#include "base/utf8.h"
#include "code_dealloc.h"
#include "lookup/real_functions.h"
#include "trace/definitions.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { NONE = -1, MAX_FRAMES = 1024, FIRST_SYNTHETIC_OWNER = 3, CODE_UNIT = 2 };
enum { OBJECT_TYPE = 8, STRING_LENGTH = 16, STRING_STATE = 32 };

static const struct layout {
    int minor, last_minor;
    int first_frame, first_frame_within; /* from the thread state, through one more structure if not NONE */
    int previous, code, instruction, owner;
    int bytecode; /* NONE: the instruction is an index, not a pointer */
    int file, function, qualified_name;
    int serial; /* a number that no other code object gets */
    int ascii_text, other_text;
    int globals;
} layouts[] = {
    {10, 10, 24, NONE, 24, 32, 96, NONE, NONE, 104, 112, NONE, NONE, 48, 72, 48},
    {11, 11, 56, 8, 48, 32, 56, NONE, 184, 112, 120, 128, NONE, 48, 72, 8},
    {12, 12, 56, 0, 8, 0, 56, 70, 192, 112, 120, 128, 92, 40, 56, 24},
    {13, 13, 72, NONE, 8, 0, 56, 70, 200, 112, 120, 128, 92, 40, 56, 24},
    {14, 15, 72, NONE, 8, 0, 56, 74, 208, 112, 120, 128, 92, 40, 56, 24},
};

static struct {
    const struct layout *layout;
    char version[32];
    int minor;
    void *code_type;
    int (*is_initialized)(void);
    const char *(*thread_state)(void);
    int (*line_at)(const void *code, int offset);
} python HOT_DATA;

#define SPREAD 0xd6e8feb86659fd93u

/* Free-threaded builds, and those that trace references, have a longer header, so an object's type lies elsewhere. */
static bool has_usual_object_header(const void *type)
{
    const void *type_of_types = find_in(RTLD_DEFAULT, "PyType_Type");
    return type_of_types && AT(void *, type, OBJECT_TYPE) == type_of_types;
}

static void adopt(const struct layout *layout)
{
    if (layout->serial == NONE)
        code_dealloc_watch(python.code_type);
    __atomic_store_n(&python.layout, layout, __ATOMIC_RELEASE);
}

void python_stack_prepare(void)
{
    static bool claimed;
    const char *(*get_version)(void) = (const char *(*)(void))find_in(RTLD_DEFAULT, "Py_GetVersion");
    if (!get_version || __atomic_exchange_n(&claimed, true, __ATOMIC_RELAXED))
        return;
    int major = 0;
    sscanf(get_version(), "%31s", python.version);
    sscanf(python.version, "%d.%d", &major, &python.minor);
    python.code_type = find_in(RTLD_DEFAULT, "PyCode_Type");
    python.is_initialized = (int (*)(void))find_in(RTLD_DEFAULT, "Py_IsInitialized");
    python.thread_state = (const char *(*)(void))find_in(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.line_at = (int (*)(const void *, int))find_in(RTLD_DEFAULT, "PyCode_Addr2Line");
    if (!python.code_type || !python.is_initialized || !python.thread_state || !python.line_at ||
        !has_usual_object_header(python.code_type))
        return;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (major == 3 && python.minor >= layouts[i].minor && python.minor <= layouts[i].last_minor)
            adopt(&layouts[i]);
}

const char *python_version(void)
{
    return *python.version ? python.version : NULL;
}

int python_minor_version(void)
{
    return python.minor;
}

bool python_stack_supported(void)
{
    return __atomic_load_n(&python.layout, __ATOMIC_ACQUIRE);
}

const void *python_interpreter_address(void)
{
    return (const void *)python.line_at;
}

/* Py_IsInitialized turns false before finalisation frees any thread's frames. */
static inline const char *thread_state(void)
{
    const char *state = python_stack_supported() ? python.thread_state() : NULL;
    return state && python.is_initialized() ? state : NULL;
}

static inline const char *innermost_frame(const struct layout *layout, const char *state)
{
    const char *frame = state ? AT(char *, state, layout->first_frame) : NULL;
    return frame && layout->first_frame_within != NONE ? AT(char *, frame, layout->first_frame_within) : frame;
}

/* NULL for the frames that the interpreter adds for itself. */
static inline const char *code_of(const struct layout *layout, const char *frame)
{
    if (layout->owner == NONE)
        return AT(char *, frame, layout->code);
    if (AT(char, frame, layout->owner) >= FIRST_SYNTHETIC_OWNER)
        return NULL;
    const char *code = (const char *)(AT(uintptr_t, frame, layout->code) & ~(uintptr_t)7);
    return code && AT(void *, code, OBJECT_TYPE) == python.code_type ? code : NULL;
}

static inline int offset_in_code(const struct layout *layout, const char *frame, const char *code)
{
    if (layout->bytecode == NONE)
        return AT(int, frame, layout->instruction) * CODE_UNIT;
    return (int)(AT(char *, frame, layout->instruction) - (code + layout->bytecode));
}

/* The characters of a string, each `width` bytes wide; none if it is of a subclass, which keeps them elsewhere. */
struct characters {
    const char *bytes;
    size_t count, width;
    bool ascii;
};

static inline struct characters characters_of(const struct layout *layout, const char *string)
{
    uint32_t state = AT(uint32_t, string, STRING_STATE);
    bool compact = state >> 5 & 1, ascii = state >> 6 & 1;
    return (struct characters){string + (ascii ? layout->ascii_text : layout->other_text),
                               compact ? AT(size_t, string, STRING_LENGTH) : 0, state >> 2 & 7, ascii};
}

/* Tells a code object from the dead ones that had its address. */
static inline uint64_t generation_of(const struct layout *layout, const char *code)
{
    return layout->serial != NONE ? AT(uint32_t, code, layout->serial)
                                  : __atomic_load_n(dealloc_count_at(code), __ATOMIC_RELAXED);
}

/* A pointer to an instruction lies within its code object, and so stands for both. */
static inline uint64_t place_of(const struct layout *layout, const char *frame, const char *code)
{
    if (layout->bytecode != NONE)
        return AT(uintptr_t, frame, layout->instruction) + generation_of(layout, code) * SPREAD;
    return (uintptr_t)code + (generation_of(layout, code) << 32 | AT(uint32_t, frame, layout->instruction)) * SPREAD;
}

static inline __attribute__((always_inline)) uint64_t hash_of_frames(const struct layout *layout, const char *state)
{
    const char *frame = innermost_frame(layout, state);
    uint64_t hash = 0;
    for (int depth = 0; frame && depth < MAX_FRAMES; frame = AT(char *, frame, layout->previous), depth++) {
        const char *code = code_of(layout, frame);
        if (layout->owner == NONE || code)
            hash = ((hash << 32 | hash >> 32) ^ place_of(layout, frame, code)) * SPREAD;
    }
    return hash ? mix(0, hash ^ hash >> 32) : 0;
}

/* Each version gets a walk of its own, with its offsets as constants. */
HOT __attribute__((noinline)) uint64_t python_stack_hash(void)
{
    const char *state = thread_state();
    if (!state)
        return 0;
    _Static_assert(COUNT_OF(layouts) == 5, "one case for each");
    switch (python.layout - layouts) {
    case 0:
        return hash_of_frames(&layouts[0], state);
    case 1:
        return hash_of_frames(&layouts[1], state);
    case 2:
        return hash_of_frames(&layouts[2], state);
    case 3:
        return hash_of_frames(&layouts[3], state);
    default:
        return hash_of_frames(&layouts[4], state);
    }
}

const char *python_this_thread(void)
{
    return thread_state();
}

uint64_t python_code_identity(const char *code)
{
    return mix(mix(1, (uintptr_t)code), generation_of(python.layout, code));
}

static void visit_frame(const char *frame, int offset, python_frame_visitor *visit, void *state)
{
    const struct layout *layout = python.layout;
    const char *code = code_of(layout, frame);
    if (code)
        visit((struct python_frame){frame, code, AT(char *, code, layout->file), AT(char *, code, layout->function),
                                    AT(char *, frame, layout->globals),
                                    offset < 0 ? offset_in_code(layout, frame, code) : offset},
              state);
}

void python_visit_frames(const char *thread, python_frame_visitor *visit, void *state)
{
    const char *frame = innermost_frame(python.layout, thread);
    for (int depth = 0; frame && depth < MAX_FRAMES; frame = AT(char *, frame, python.layout->previous), depth++)
        visit_frame(frame, -1, visit, state);
}

void python_visit_traceback(const char *traceback, python_frame_visitor *visit, void *state)
{
    enum { NEXT = 16, FRAME_OBJECT = 24, INSTRUCTION = 32, FRAME_IN_OBJECT = 24 };
    static const char *entries[MAX_FRAMES];
    size_t count = 0;
    for (; traceback && count < MAX_FRAMES; traceback = AT(char *, traceback, NEXT))
        entries[count++] = traceback;
    while (count--) {
        const char *frame = AT(char *, entries[count], FRAME_OBJECT);
        frame = python.layout->bytecode == NONE ? frame : AT(char *, frame, FRAME_IN_OBJECT);
        visit_frame(frame, AT(int, entries[count], INSTRUCTION), visit, state);
    }
}

static uint32_t intern_characters(struct characters characters)
{
    if (characters.ascii)
        return intern_text(characters.bytes, characters.count);
    static char utf8[PATH_MAX];
    char *end = utf8;
    for (size_t i = 0; i < characters.count && characters.width <= 4 && end + LONGEST_CHARACTER <= utf8 + sizeof utf8;
         i++) {
        uint32_t character = 0;
        memcpy(&character, characters.bytes + i * characters.width, characters.width);
        if (character >= 0xdc80 && character <= 0xdcff) /* a byte of a file name that was not UTF-8 */
            *end++ = (char)character;
        else
            end = put_utf8(end, character);
    }
    return intern_text(utf8, end - utf8);
}

static struct characters text_in(const char *code, int offset)
{
    return characters_of(python.layout, AT(char *, code, offset));
}

/* The qualified name, less its last dot and the function's own name. */
static uint32_t intern_scope(const char *code, size_t name_length)
{
    if (python.layout->qualified_name == NONE)
        return 0;
    struct characters scope = text_in(code, python.layout->qualified_name);
    scope.count = scope.count > name_length ? scope.count - name_length - 1 : 0;
    return intern_characters(scope);
}

/* Its file is 0 if it is no frame of the program's. */
static struct record_python_frame describe_frame(struct python_frame frame)
{
    uint32_t file = intern_characters(characters_of(python.layout, frame.file));
    if (!file || file == intern_string("__init__")) /* the trampoline of a constructor, from 3.13 on */
        return (struct record_python_frame){0};
    int line = python.line_at(frame.code, frame.offset);
    struct characters name = characters_of(python.layout, frame.function);
    return (struct record_python_frame){.file = file,
                                        .function = intern_characters(name),
                                        .line = line > 0 ? line : 0,
                                        .scope = intern_scope(frame.code, name.count)};
}

/* Most frames of a new stack are old ones, and Python finds a line by reading its function's table from the start. */
static struct record_python_frame recall_frame(struct python_frame frame)
{
    static struct known_frame {
        uint64_t place;
        struct record_python_frame description;
    } known[1024];
    uint64_t place = mix(python_code_identity(frame.code), (uint32_t)frame.offset);
    struct known_frame *entry = &known[place % COUNT_OF(known)];
    if (entry->place != place)
        *entry = (struct known_frame){place, describe_frame(frame)};
    return entry->description;
}

/* Filled from its end, since frames come from the innermost out. All of these need the recorder's lock. */
static struct definition stack[MAX_FRAMES];
static struct map namespaces_seen;

static void add_frame(struct python_frame frame, void *count_pointer)
{
    enum { MOST_NAMESPACES = 1 << 14 };
    size_t *count = count_pointer;
    struct record_python_frame description = recall_frame(frame);
    if (!description.file)
        return;
    stack[MAX_FRAMES - ++*count] = (struct definition){.tag = TAG_python_frame, .python_frame = description};
    if (namespaces_seen.count < MOST_NAMESPACES)
        map_put(&namespaces_seen, (uintptr_t)frame.globals, true);
}

uint32_t python_stack_intern(const char *thread)
{
    size_t count = 0;
    python_visit_frames(thread, add_frame, &count);
    return intern_stack(0, stack + MAX_FRAMES - count, count);
}

uint32_t python_traceback_intern(const char *traceback)
{
    size_t count = 0;
    python_visit_traceback(traceback, add_frame, &count);
    return intern_stack(0, stack + MAX_FRAMES - count, count);
}

bool python_namespace_was_on_stack(const char *globals)
{
    return map_get(&namespaces_seen, (uintptr_t)globals);
}
