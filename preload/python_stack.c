/* CPython has no interface for this that neither allocates nor touches reference counts, so the structures are
 * read at their offsets, which are fixed within a minor version. */
#include "python_stack.h"

#include "definitions.h"
#include "resolve.h"
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { NONE = -1, MAX_FRAMES = 1024, FIRST_SYNTHETIC_OWNER = 3, CODE_UNIT = 2 };
enum { OBJECT_TYPE = 8, STRING_LENGTH = 16, STRING_STATE = 32, CACHED_HASH = 24 /* of str and of bytes */ };
enum { SLOT_OF_HASH = 59 };

static const struct layout {
    int minor;
    int first_frame, first_frame_within; /* from the thread state, through one more structure if not NONE */
    int previous, code, instruction, owner;
    int bytecode; /* NONE: the instruction is an index, not a pointer */
    int file, function, first_line, line_table;
    int serial; /* a number that no other code object gets */
    int ascii_text, other_text;
} layouts[] = {
    {10, 24, NONE, 24, 32, 96, NONE, NONE, 104, 112, 40, 120, NONE, 48, 72},
    {11, 56, 8, 48, 32, 56, NONE, 184, 112, 120, 72, 136, NONE, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 192, 112, 120, 68, 136, 92, 40, 56},
    {13, 72, NONE, 8, 0, 56, 70, 200, 112, 120, 68, 136, 92, 40, 56},
    {14, 72, NONE, 8, 0, 56, 74, 208, 112, 120, 68, 136, 92, 40, 56},
};

typedef intptr_t (*hash_function)(const void *object);

static struct {
    const struct layout *layout;
    char version[32];
    const void *code_type;
    int (*is_initialized)(void);
    const char *(*thread_state)(void);
    int (*line_at)(const void *code, int offset);
    hash_function hash_string, hash_bytes;
} python;

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

/* Free-threaded builds, and those that trace references, have a longer header, so an object's type lies elsewhere. */
static bool has_usual_object_header(const void *type)
{
    const void *type_of_types = find_in(RTLD_DEFAULT, "PyType_Type");
    return type_of_types && AT(void *, type, OBJECT_TYPE) == type_of_types;
}

static hash_function hash_function_of(const char *type_name)
{
    void *type = find_in(RTLD_DEFAULT, type_name);
    hash_function (*slot_of)(void *, int) = (hash_function(*)(void *, int))find_in(RTLD_DEFAULT, "PyType_GetSlot");
    return type && slot_of ? slot_of(type, SLOT_OF_HASH) : NULL;
}

static void adopt(const struct layout *layout)
{
    python.hash_string = hash_function_of("PyUnicode_Type");
    python.hash_bytes = hash_function_of("PyBytes_Type");
    if (python.hash_string && python.hash_bytes)
        __atomic_store_n(&python.layout, layout, __ATOMIC_RELEASE);
}

void python_stack_prepare(void)
{
    static bool claimed;
    const char *(*get_version)(void) = (const char *(*)(void))find_in(RTLD_DEFAULT, "Py_GetVersion");
    if (!get_version || __atomic_exchange_n(&claimed, true, __ATOMIC_RELAXED))
        return;
    int major = 0, minor = 0;
    sscanf(get_version(), "%31s", python.version);
    sscanf(python.version, "%d.%d", &major, &minor);
    python.code_type = find_in(RTLD_DEFAULT, "PyCode_Type");
    python.is_initialized = (int (*)(void))find_in(RTLD_DEFAULT, "Py_IsInitialized");
    python.thread_state = (const char *(*)(void))find_in(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.line_at = (int (*)(const void *, int))find_in(RTLD_DEFAULT, "PyCode_Addr2Line");
    if (!python.code_type || !python.is_initialized || !python.thread_state || !python.line_at ||
        !has_usual_object_header(python.code_type))
        return;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (major == 3 && minor == layouts[i].minor)
            adopt(&layouts[i]);
}

const char *python_version(void)
{
    return *python.version ? python.version : NULL;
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
static inline const char *innermost_frame(void)
{
    const char *state = python_stack_supported() && python.is_initialized() ? python.thread_state() : NULL;
    const char *frame = state ? AT(char *, state, python.layout->first_frame) : NULL;
    return frame && python.layout->first_frame_within != NONE ? AT(char *, frame, python.layout->first_frame_within)
                                                              : frame;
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

/* Python's own function leaves the hash in the object, for next time. That needs no GIL: it allocates nothing, our
 * frame keeps the object alive, and any other thread would store the same value. */
static __attribute__((noinline, cold)) uint64_t first_hash(const char *object, bool is_string)
{
    if (!is_string)
        return python.hash_bytes(object);
    return characters_of(python.layout, object).count ? python.hash_string(object) : 0;
}

static inline uint64_t hash_of_member(const char *code, int member, bool is_string)
{
    const char *object = AT(char *, code, member);
    int64_t cached = AT(int64_t, object, CACHED_HASH);
    return LIKELY(cached != -1) ? (uint64_t)cached : first_hash(object, is_string);
}

/* Generated code dies young, and the next code object gets its address, and often those of its members too. So without
 * a serial number it is known by all that decides a frame's file, function and line. */
static inline uint64_t identity_of(const struct layout *layout, const char *code)
{
    if (layout->serial != NONE)
        return mix(0, AT(uint32_t, code, layout->serial));
    return hash_of_member(code, layout->file, true) + 3 * hash_of_member(code, layout->function, true) +
           5 * hash_of_member(code, layout->line_table, false) +
           ((uint64_t)AT(uint32_t, code, layout->first_line) << 32);
}

static inline __attribute__((always_inline)) uint64_t hash_of_frames(const struct layout *layout, const char *frame)
{
    uint64_t hash = 0;
    for (int depth = 0; frame && depth < MAX_FRAMES; frame = AT(char *, frame, layout->previous), depth++) {
        const char *code = code_of(layout, frame);
        if (!code)
            continue;
        uint64_t place = identity_of(layout, code) + (uint32_t)offset_in_code(layout, frame, code);
        hash = mix(hash, layout->serial == NONE ? place : place + ((uintptr_t)code << 16));
    }
    return hash;
}

/* The loop is unrolled so that each version gets a walk of its own, with its offsets as constants. */
uint64_t python_stack_hash(void)
{
    const char *frame = innermost_frame();
    if (!frame)
        return 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (python.layout == &layouts[i])
            return hash_of_frames(&layouts[i], frame);
    return 0;
}

static char *put_utf8(char *at, uint32_t character)
{
    if (character >= 0xdc80 && character <= 0xdcff) /* a byte of a file name that was not UTF-8 */
        character &= 0xff;
    else if (character >= 0x80) {
        int continuations = 1 + (character >= 0x800) + (character >= 0x10000);
        *at++ = (char)(0xff80 >> continuations | character >> 6 * continuations);
        while (--continuations)
            *at++ = (char)(0x80 | (character >> 6 * continuations & 0x3f));
        character = 0x80 | (character & 0x3f);
    }
    *at++ = (char)character;
    return at;
}

static uint32_t intern_python_string(const char *string)
{
    struct characters characters = characters_of(python.layout, string);
    if (characters.ascii)
        return intern_text(characters.bytes, characters.count);
    static char utf8[PATH_MAX];
    char *end = utf8;
    for (size_t i = 0; i < characters.count && characters.width <= 4 && end + 4 <= utf8 + sizeof utf8; i++) {
        uint32_t character = 0;
        memcpy(&character, characters.bytes + i * characters.width, characters.width);
        end = put_utf8(end, character);
    }
    return intern_text(utf8, end - utf8);
}

uint32_t python_stack_intern(void)
{
    static const char *frames[MAX_FRAMES];
    int count = 0;
    for (const char *frame = innermost_frame(); frame && count < MAX_FRAMES;
         frame = AT(char *, frame, python.layout->previous))
        frames[count++] = frame;
    uint32_t stack = 0;
    while (count--) {
        const char *code = code_of(python.layout, frames[count]);
        uint32_t file = code ? intern_python_string(AT(char *, code, python.layout->file)) : 0;
        if (!file || file == intern_string("__init__")) /* the trampoline of a constructor, from 3.13 on */
            continue;
        int line = python.line_at(code, offset_in_code(python.layout, frames[count], code));
        uint32_t function = intern_python_string(AT(char *, code, python.layout->function));
        stack = intern_python_frame(stack, file, function, line > 0 ? line : 0);
    }
    return stack;
}
