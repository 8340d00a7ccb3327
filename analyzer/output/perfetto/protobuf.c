#include "protobuf.h"

enum { WIRE_NUMBER = 0, WIRE_SIZED = 2, LONGEST_NUMBER = 10 };

static size_t encode(uint8_t bytes[LONGEST_NUMBER], uint64_t value)
{
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = value | 0x80;
    bytes[length++] = value;
    return length;
}

static void insert(struct protobuf *out, size_t at, const void *bytes, size_t length)
{
    size_t moved = out->bytes.count - at;
    EXTEND(&out->bytes, out->bytes.count + length);
    memmove(out->bytes.items + at + length, out->bytes.items + at, moved);
    memcpy(out->bytes.items + at, bytes, length);
}

static void insert_number(struct protobuf *out, size_t at, uint64_t value)
{
    uint8_t bytes[LONGEST_NUMBER];
    insert(out, at, bytes, encode(bytes, value));
}

void protobuf_number(struct protobuf *out, unsigned field, uint64_t value)
{
    insert_number(out, out->bytes.count, field << 3 | WIRE_NUMBER);
    insert_number(out, out->bytes.count, value);
}

void protobuf_open(struct protobuf *out, unsigned field)
{
    insert_number(out, out->bytes.count, field << 3 | WIRE_SIZED);
    out->open[out->depth++] = out->bytes.count;
}

void protobuf_close(struct protobuf *out)
{
    size_t start = out->open[--out->depth];
    insert_number(out, start, out->bytes.count - start);
    if (out->depth)
        return;
    fwrite(out->bytes.items, 1, out->bytes.count, out->file);
    out->bytes.count = 0;
}

void protobuf_text(struct protobuf *out, unsigned field, const char *text)
{
    protobuf_open(out, field);
    insert(out, out->bytes.count, text, strlen(text));
    protobuf_close(out);
}
