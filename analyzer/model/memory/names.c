#include "names.h"

#include <ctype.h>

struct shape parse_shape(struct text text)
{
    struct shape shape = {.is_known = true, .dimensions = text.length > 0};
    for (size_t i = 0; i < text.length; i++) {
        uint64_t *size = &shape.sizes[shape.dimensions - 1];
        if (isdigit((unsigned char)text.bytes[i]))
            *size = 10 * *size + (text.bytes[i] - '0');
        else if (text.bytes[i] != ',' || shape.dimensions++ == MOST_DIMENSIONS)
            return (struct shape){0};
    }
    return shape;
}

void names_note_input(struct path_history *path, const struct tensor_name *name)
{
    const struct shape *shape = &name->shape;
    if (!path->input || path->smallest.dimensions != shape->dimensions) {
        path->smallest = path->largest = *shape;
        path->shape_changes = 0;
    } else {
        path->shape_changes += memcmp(path->input->shape.sizes, shape->sizes, sizeof shape->sizes) != 0;
    }
    for (size_t i = 0; i < shape->dimensions; i++) {
        path->smallest.sizes[i] = MIN(path->smallest.sizes[i], shape->sizes[i]);
        path->largest.sizes[i] = MAX(path->largest.sizes[i], shape->sizes[i]);
    }
    path->input = name;
}

static const char *spell_shape(const struct shape *smallest, const struct shape *largest)
{
    const char *text = smallest->is_known && !smallest->dimensions ? "scalar" : "";
    for (size_t i = 0; i < smallest->dimensions; i++)
        text = format("%s%s%lu%s", text, i ? " x " : "", smallest->sizes[i],
                      largest->sizes[i] == smallest->sizes[i] ? "" : format("-%lu", largest->sizes[i]));
    return text;
}

struct element_type {
    const char *name;
    uint64_t bytes;
};

/* By c10::ScalarType's numbers. */
static struct element_type element_type_of(const struct tensor_name *name)
{
    static const struct element_type types[] = {{"uint8", 1},
                                                {"int8", 1},
                                                {"int16", 2},
                                                {"int32", 4},
                                                {"int64", 8},
                                                {"float16", 2},
                                                {"float32", 4},
                                                {"float64", 8},
                                                {"complex32", 4},
                                                {"complex64", 8},
                                                {"complex128", 16},
                                                {"bool", 1},
                                                {"qint8", 1},
                                                {"quint8", 1},
                                                {"qint32", 4},
                                                {"bfloat16", 2},
                                                [23] = {"float8_e5m2", 1},
                                                {"float8_e4m3fn", 1},
                                                {"float8_e5m2fnuz", 1},
                                                {"float8_e4m3fnuz", 1},
                                                {"uint16", 2},
                                                {"uint32", 4},
                                                {"uint64", 8}};
    return name->type < COUNT_OF(types) ? types[name->type] : (struct element_type){0};
}

uint64_t tensor_bytes(const struct tensor_name *name)
{
    uint64_t bytes = name->shape.is_known ? element_type_of(name).bytes : 0;
    for (size_t i = 0; i < name->shape.dimensions; i++)
        if (__builtin_mul_overflow(bytes, name->shape.sizes[i], &bytes))
            return 0;
    return bytes;
}

const char *describe_tensor(const struct tensor_name *name, const struct shape *smallest, const struct shape *largest)
{
    const char *type = element_type_of(name).name ?: "";
    return smallest->is_known ? format("%s%s%s", spell_shape(smallest, largest), *type ? " " : "", type) : "";
}
