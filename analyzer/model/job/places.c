#include "places.h"

#include "model/code/native_symbols.h"

#include <ctype.h>
#include <sys/stat.h>

enum { MOST_CALLERS = 3, MAX_SOURCE_WIDTH = 100, MAX_SOURCE_BYTES = 64 << 20 };

struct place place_of_frame(const struct process *process, uint32_t frame_id)
{
    const struct frame *frame = frame_of(&process->symbols, frame_id);
    if (frame->native)
        return native_place(frame->file, frame->function, frame->line);
    return (struct place){frame->file, frame->line, frame->function};
}

/* A runtime that is linked statically lies in the user's own module, but under NVIDIA's names or none. */
static bool is_static_runtime(struct place place)
{
    return !place.line && (!*place.function || function_has_trait(place.function, FRAME_STATIC_RUNTIME));
}

/* Templates of CUDA and C++ are compiled into the user's module too. nvcc turns a launch into a call of a function on
 * the kernel's own first line, which calls a stub in a file that nvcc wrote. */
static bool is_toolkit_code(struct place place, bool *called_stub)
{
    bool is_kernel = *called_stub;
    *called_stub = file_has_trait(place.file, FRAME_LAUNCH_STUB);
    return *called_stub || is_kernel || file_has_trait(place.file, FRAME_TOOLKIT_HEADER) || is_static_runtime(place);
}

struct shown_frame {
    uint32_t id;
    struct place place;
};

static struct shown_frame frame_to_show(const struct process *process, uint32_t stack, uint32_t context)
{
    const struct symbols *symbols = &process->symbols;
    const struct frame *frame = frame_of(symbols, stack);
    uint32_t of_context = frame_of(symbols, context)->own_frame;
    uint32_t id = frame_of(symbols, of_context)->owner > frame_of(symbols, frame->own_frame)->owner
                      ? of_context
                      : frame->own_frame ?: frame->python_frame ?: stack;
    bool called_stub = false;
    for (frame = frame_of(symbols, id); frame->native && frame->owner != OWNER_FRAMEWORK;
         frame = frame_of(symbols, frame->caller)) {
        struct place place = place_of_frame(process, frame->id);
        int level = 0;
        do {
            if (!is_toolkit_code(place, &called_stub))
                return (struct shown_frame){frame->id, place};
            place = native_inliner(frame->file, frame->function, frame->line, ++level);
        } while (place.line);
    }
    return (struct shown_frame){id, place_of_frame(process, id)};
}

static struct summarized_site summarized_site(const struct process *process, uint32_t number)
{
    return number && number <= process->summarized_sites.count ? process->summarized_sites.items[number - 1]
                                                               : (struct summarized_site){{"", 0, ""}, NO_ROUTE};
}

struct place place_of_stack(const struct process *process, uint32_t stack, uint32_t context)
{
    if (process->is_summary) {
        struct summarized_site site = summarized_site(process, stack);
        struct place deeper = site.route.is_driven ? site.route.library.place : site.route.package.place;
        return *deeper.file ? deeper : site.place;
    }
    uint32_t deeper = frame_below_user(&process->symbols, (struct site){stack, context});
    return deeper ? place_of_frame(process, deeper) : frame_to_show(process, stack, context).place;
}

static const char *callers_of(const struct process *process, uint32_t id)
{
    const struct symbols *symbols = &process->symbols;
    const char *text = "";
    for (int shown = 0; shown < MOST_CALLERS; shown++) {
        id = frame_of(symbols, frame_of(symbols, id)->caller)->own_frame;
        struct place place = place_of_frame(process, id);
        if (!place.line || frame_of(symbols, id)->owner < OWNER_PACKAGE)
            break;
        text = format("%s%s%s", text, *text ? ", " : "", place_name(place));
    }
    return text;
}

/* A function within a function goes by the outer one's name too, less CPython's "<locals>". */
static const char *function_with_scope(const struct frame *frame)
{
    const char *scope = frame->scope ?: "";
    int length = (int)((strstr(scope, ".<locals>") ?: strchr(scope, '\0')) - scope);
    return length ? format("%.*s.%s", length, scope, frame->function) : frame->function;
}

static struct library_line library_line(const struct process *process, uint32_t id)
{
    const struct frame *frame = frame_of(&process->symbols, id);
    struct place place = place_of_frame(process, id);
    return (struct library_line){place, package_of(frame->file), function_with_scope(frame),
                                 (frame->owner == OWNER_PACKAGE ? source_line(process, place) : NULL) ?: ""};
}

static bool wants_whole_stacks;

void choose_whole_stacks(bool wanted)
{
    wants_whole_stacks = wanted;
}

static void add_frames(string_list *lines, const struct process *process, uint32_t id)
{
    for (const struct frame *frame; (frame = frame_of(&process->symbols, id))->defined; id = frame->caller) {
        struct place place = place_of_frame(process, id);
        PUSH(lines, format("%s%s %s", place.file, place.line ? format(":%lu", place.line) : "",
                           frame->native ? place.function : function_with_scope(frame)));
    }
}

struct summarized_site describe_site(const struct process *process, struct site site)
{
    if (process->is_summary)
        return summarized_site(process, site.stack);
    const struct symbols *symbols = &process->symbols;
    struct shown_frame shown = frame_to_show(process, site.stack, site.context);
    const struct frame *deepest = deepest_frame(symbols, site), *context = frame_of(symbols, site.context);
    struct deeper_frames deeper = deepest->deeper;
    struct route route = {
        .callers = callers_of(process, shown.id),
        .package = library_line(process, deeper.package),
        .library = library_line(process, deeper.library),
        .routine = function_with_scope(frame_of(symbols, deeper.routine != deeper.library ? deeper.routine : 0)),
        .is_driven = site_is_driven(symbols, site),
        .routines = frame_of(symbols, site.stack)->routines | context->routines};
    if (wants_whole_stacks) {
        add_frames(&route.stack, process, site.stack);
        add_frames(&route.stack, process, site.context);
    }
    return (struct summarized_site){shown.place, route};
}

/* A trace may come from a stranger, so it cannot have just any file printed. */
static bool is_source_file(const char *path)
{
    static const char *const suffixes[] = {".py", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".rs"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(path, suffixes[i]))
            return true;
    return false;
}

static const char *tidy(const char *line)
{
    while (isspace((unsigned char)*line))
        line++;
    size_t length = strlen(line);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    if (length > MAX_SOURCE_WIDTH)
        return format("%s...", printable(line, MAX_SOURCE_WIDTH - 3));
    return length ? printable(line, length) : NULL;
}

FILE *open_source(const struct process *process, struct place place, bool *is_newer_than_run)
{
    const char *directory = process_property(process, "directory");
    const char *path = *place.file == '/' || !directory ? place.file : format("%s/%s", directory, place.file);
    struct stat status;
    if (!place.line || !is_source_file(path) || stat(path, &status) || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    *is_newer_than_run = (uint64_t)status.st_mtime > process->trace.header.start_us / 1000000;
    return fopen(path, "re");
}

const char *source_line(const struct process *process, struct place place)
{
    bool changed;
    FILE *file = open_source(process, place, &changed);
    if (!file)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    uint64_t number = 0;
    while (number < place.line && getline(&line, &capacity, file) >= 0)
        number++;
    const char *text = number == place.line ? tidy(line) : NULL;
    free(line);
    fclose(file);
    return text && changed ? format("%s" NEWER_THAN_RUN, text) : text;
}
