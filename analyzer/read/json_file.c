#include "json_file.h"

#include "support/base.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_BYTES = 256 << 20,
    BLOCK = 64 << 10,
    MOST_LEVELS = 2048 /* Jansson's */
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
    }
    const char *problem = ferror(file)    ? strerror(errno)
                          : !bytes->count ? "the file is empty"
                          : bytes->count > MOST_BYTES
                              ? format("refused: it passes the limit of %d MiB", MOST_BYTES >> 20)
                              : NULL;
    fclose(file);
    return problem;
}

static const char *describe_error(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_stack_overflow:
        return format("refused: it passes the limit of %d levels of nesting", MOST_LEVELS);
    case json_error_invalid_utf8:
        return "it is not in UTF-8. Save it as that: Windows PowerShell's > writes UTF-16";
    default:
        return format("not JSON: line %d: %s", error->line, error->text);
    }
}

json_t *read_json_file(const char *path, const char **problem)
{
    static const char mark[] = {'\xef', '\xbb', '\xbf'}; /* which Jansson does not take */
    byte_list bytes = {0};
    json_t *document = NULL;
    json_error_t error;
    if (!(*problem = read_bytes(path, &bytes))) {
        size_t skipped = bytes.count >= sizeof mark && !memcmp(bytes.items, mark, sizeof mark) ? sizeof mark : 0;
        if (!(document = json_loadb(bytes.items + skipped, bytes.count - skipped, 0, &error)))
            *problem = describe_error(&error);
    }
    RELEASE(&bytes);
    return document;
}
