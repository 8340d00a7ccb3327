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

void code_site(struct codec codec, const char *name, struct site *site)
{
    struct process *process = codec.process;
    struct summarized_site shown = {0};
    if (!codec.reads)
        shown =
            (struct summarized_site){place_of_site(process, *site), own_callers(process, site->stack, site->context)};
    codec = code_object(codec, name);
    code_fields_of_place(codec, &shown.place);
    code_text_or_null(codec, "callers", &shown.callers);
    if (!codec.reads)
        return;
    PUSH(&process->summarized_sites, shown);
    *site = (struct site){process->summarized_sites.count, 0};
}
