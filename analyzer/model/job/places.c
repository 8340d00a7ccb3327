#include "places.h"

#include "model/code/frameworks.h"
#include "model/code/native_symbols.h"

#include <ctype.h>
#include <stdio.h>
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
    uint32_t id = frame->own_frame ?: frame_of(symbols, context)->own_frame ?: frame->python_frame ?: stack;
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
                                                               : (struct summarized_site){{"", 0, ""}, NULL};
}

struct place own_place(const struct process *process, uint32_t stack, uint32_t context)
{
    return process->is_summary ? summarized_site(process, stack).place : frame_to_show(process, stack, context).place;
}

const char *own_callers(const struct process *process, uint32_t stack, uint32_t context)
{
    if (process->is_summary)
        return summarized_site(process, stack).callers;
    const struct symbols *symbols = &process->symbols;
    const char *text = NULL;
    uint32_t id = frame_to_show(process, stack, context).id;
    for (int shown = 0; shown < MOST_CALLERS; shown++) {
        id = frame_of(symbols, frame_of(symbols, id)->caller)->own_frame;
        struct place place = place_of_frame(process, id);
        if (!place.line)
            break;
        text = text ? format("%s, %s", text, place_name(place)) : place_name(place);
    }
    return text;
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

const char *source_line(const struct process *process, struct place place)
{
    const char *directory = process_property(process, "directory");
    const char *path = *place.file == '/' || !directory ? place.file : format("%s/%s", directory, place.file);
    struct stat status;
    if (!place.line || !is_source_file(path) || stat(path, &status) || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    FILE *file = fopen(path, "re");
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
    bool changed = (uint64_t)status.st_mtime > process->trace.header.start_us / 1000000;
    return text && changed ? format("%s  (the file is newer than the run)", text) : text;
}
