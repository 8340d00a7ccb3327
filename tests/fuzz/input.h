/* One input of the fuzzer: a byte that chooses the command, then up to MOST_FILES files, each after FILE_MARK. */
#pragma once

#include "support/base.h"
#include "trace_format.h"

#define FILE_MARK "\n=file=\n"

enum { MOST_FILES = 6 };

struct input {
    uint8_t command;
    size_t count;
    struct text files[MOST_FILES];
};

static inline struct input split_input(const uint8_t *data, size_t size)
{
    struct input input = {.command = size ? *data : 0};
    const char *end = (const char *)data + size, *mark = memmem(data, size, FILE_MARK, strlen(FILE_MARK));
    while (mark && input.count < MOST_FILES) {
        const char *start = mark + strlen(FILE_MARK);
        mark = memmem(start, end - start, FILE_MARK, strlen(FILE_MARK));
        input.files[input.count++] = (struct text){start, (mark ?: end) - start};
    }
    return input;
}

static inline bool is_trace(struct text file)
{
    return file.length && *file.bytes == *TRACE_MAGIC;
}
