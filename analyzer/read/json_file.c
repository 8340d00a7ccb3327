#include "json_file.h"

#include "support/input_limits.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_BYTES = 256 << 20,
    BLOCK = 64 << 10,
    MOST_LEVELS = 2048 /* Jansson's */,
    ESCAPE_LENGTH = sizeof "\\u0000" - 1
};

typedef VECTOR(char) byte_list;

static const char *read_bytes(const char *path, byte_list *bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return strerror(errno);
    for (size_t length = BLOCK; length == BLOCK && bytes->count <= MOST_BYTES;) {
        EXTEND(bytes, bytes->count + BLOCK);
        length = fread(bytes->items + bytes->count - BLOCK, 1, BLOCK, file);
        bytes->count -= BLOCK - length;
        allow_for_bytes(length);
    }
    const char *problem = ferror(file)    ? strerror(errno)
                          : !bytes->count ? "the file is empty"
                          : bytes->count > MOST_BYTES
                              ? format("refused: it passes the limit of %d MiB", MOST_BYTES >> 20)
                              : NULL;
    fclose(file);
    return problem;
}

static bool opens_with(const byte_list *bytes, const char *mark)
{
    return bytes->count >= strlen(mark) && !memcmp(bytes->items, mark, strlen(mark));
}

/* Windows PowerShell's > writes UTF-16. JSON's own escapes are in UTF-16 too, so no unit needs decoding. */
static void escape_utf16(byte_list *bytes, bool big_endian)
{
    byte_list ascii = {0};
    const uint8_t *units = (const uint8_t *)bytes->items;
    for (size_t at = 2; at + 1 < bytes->count; at += 2) {
        unsigned unit = units[at + !big_endian] << 8 | units[at + big_endian];
        char spelled[ESCAPE_LENGTH + 1];
        int length = snprintf(spelled, sizeof spelled, unit < 0x80 ? "%c" : "\\u%04x", unit);
        for (int i = 0; i < length; i++)
            PUSH(&ascii, spelled[i]);
    }
    RELEASE(bytes);
    *bytes = ascii;
}

json_t *read_json_file(const char *path, const char **problem)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    byte_list bytes = {0};
    json_t *document = NULL;
    if (!(*problem = read_bytes(path, &bytes))) {
        allow_for_file(printable(path, strlen(path)));
        if (opens_with(&bytes, "\xff\xfe") || opens_with(&bytes, "\xfe\xff"))
            escape_utf16(&bytes, opens_with(&bytes, "\xfe\xff"));
        size_t skipped = opens_with(&bytes, utf8_mark) ? strlen(utf8_mark) : 0;
        json_error_t error;
        if (!(document = json_loadb(bytes.count ? bytes.items + skipped : "", bytes.count - skipped, 0, &error)))
            *problem = json_error_code(&error) == json_error_stack_overflow
                           ? format("refused: it passes the limit of %d levels of nesting", MOST_LEVELS)
                           : format("not JSON: line %d: %s", error.line, error.text);
    }
    RELEASE(&bytes);
    return document;
}
