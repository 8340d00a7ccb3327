#include "codec.h"

void code_number(struct codec codec, const char *name, uint64_t *number)
{
    if (codec.reads)
        *number = json_integer_value(json_object_get(codec.object, name));
    else if (*number)
        json_object_set_new(codec.object, name, json_integer((json_int_t)*number));
}

void code_text_or_null(struct codec codec, const char *name, const char **text)
{
    const char *found = json_string_value(json_object_get(codec.object, name));
    if (codec.reads)
        *text = found ? printable(found, strlen(found)) : NULL;
    else if (*text)
        json_object_set_new(codec.object, name, json_string(printable(*text, strlen(*text))));
}

void code_text(struct codec codec, const char *name, const char **text)
{
    if (codec.reads || (*text && **text))
        code_text_or_null(codec, name, text);
    *text = *text ?: "";
}

struct codec code_object(struct codec codec, const char *name)
{
    if (!codec.reads)
        json_object_set_new(codec.object, name, json_object());
    codec.object = json_object_get(codec.object, name);
    return codec;
}

size_t code_length(struct codec codec, const char *name, size_t count)
{
    if (!codec.reads && count)
        json_object_set_new(codec.object, name, json_array());
    return codec.reads ? json_array_size(json_object_get(codec.object, name)) : count;
}

struct codec code_item(struct codec codec, const char *name, size_t index)
{
    json_t *array = json_object_get(codec.object, name);
    if (!codec.reads)
        json_array_append_new(array, json_object());
    codec.object = json_array_get(array, index);
    return codec;
}

void code_numbers(struct codec codec, const char *name, number_list *numbers)
{
    EXTEND(numbers, code_length(codec, name, numbers->count));
    json_t *array = json_object_get(codec.object, name);
    for (size_t i = 0; i < numbers->count; i++) {
        if (codec.reads)
            numbers->items[i] = json_integer_value(json_array_get(array, i));
        else
            json_array_append_new(array, json_integer((json_int_t)numbers->items[i]));
    }
}

/* Each byte is two letters from a to p. */
void code_bytes(struct codec codec, const char *name, uint8_t **bytes, size_t *count)
{
    if (codec.reads) {
        const char *letters = json_string_value(json_object_get(codec.object, name)) ?: "";
        *count = strlen(letters) / 2;
        *bytes = keep(*count);
        for (size_t i = 0; i < *count; i++)
            (*bytes)[i] = ((letters[2 * i] - 'a') & 15) << 4 | ((letters[2 * i + 1] - 'a') & 15);
        return;
    }
    char *letters = keep(2 * *count + 1);
    for (size_t i = 0; i < 2 * *count; i++)
        letters[i] = (char)('a' + ((*bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15));
    json_object_set_new(codec.object, name, json_string(letters));
}

static void code_fields_of_place(struct codec codec, struct place *place)
{
    code_text(codec, "file", &place->file);
    CODE_NUMBER(codec, "line", place->line);
    code_text(codec, "function", &place->function);
}

void code_place(struct codec codec, const char *name, struct place *place)
{
    code_fields_of_place(code_object(codec, name), place);
}

static void code_library_line(struct codec codec, const char *name, struct library_line *line)
{
    if (!codec.reads && !*line->place.file)
        return;
    codec = code_object(codec, name);
    code_place(codec, "place", &line->place);
    code_text(codec, "package", &line->package);
    code_text(codec, "function", &line->function);
    code_text(codec, "source", &line->source);
}

static void code_frame(struct codec codec, const char **frame)
{
    code_text(codec, "frame", frame);
}

static void code_routines(struct codec codec, routine_set *routines)
{
    static const char *const names[ROUTINE_COUNT] = {
#define ROUTINE(key, ...) "in." #key,
#include "model/code/frameworks.def"
    };
    for (enum routine routine = 0; routine < ROUTINE_COUNT; routine++) {
        uint64_t is_in = *routines >> routine & 1;
        code_number(codec, names[routine], &is_in);
        *routines |= (routine_set)(is_in != 0) << routine;
    }
}

void code_route(struct codec codec, struct route *route)
{
    code_text(codec, "callers", &route->callers);
    code_library_line(codec, "package", &route->package);
    code_library_line(codec, "library", &route->library);
    code_text(codec, "routine", &route->routine);
    CODE_NUMBER(codec, "is_driven", route->is_driven);
    code_routines(codec, &route->routines);
    CODE_LIST(codec, "stack", route->stack, code_frame);
}

void code_site(struct codec codec, const char *name, struct site *site)
{
    struct process *process = codec.process;
    struct summarized_site shown = codec.reads ? (struct summarized_site){0} : describe_site(process, *site);
    codec = code_object(codec, name);
    code_fields_of_place(codec, &shown.place);
    code_route(codec, &shown.route);
    if (!codec.reads)
        return;
    PUSH(&process->summarized_sites, shown);
    *site = (struct site){process->summarized_sites.count, 0};
}
