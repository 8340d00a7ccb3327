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

/* By c10::ScalarType's numbers. */
static const char *tensor_type_name(uint64_t type)
{
    static const char *const names[] = {"uint8",
                                        "int8",
                                        "int16",
                                        "int32",
                                        "int64",
                                        "float16",
                                        "float32",
                                        "float64",
                                        "complex32",
                                        "complex64",
                                        "complex128",
                                        "bool",
                                        "qint8",
                                        "quint8",
                                        "qint32",
                                        "bfloat16",
                                        [23] = "float8_e5m2",
                                        "float8_e4m3fn",
                                        "float8_e5m2fnuz",
                                        "float8_e4m3fnuz",
                                        "uint16",
                                        "uint32",
                                        "uint64"};
    return type < COUNT_OF(names) && names[type] ? names[type] : "";
}

const char *describe_tensor(const struct tensor_name *name, const struct shape *smallest, const struct shape *largest)
{
    const char *type = tensor_type_name(name->type);
    return smallest->is_known ? format("%s%s%s", spell_shape(smallest, largest), *type ? " " : "", type) : "";
}
