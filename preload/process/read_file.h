#pragma once

#include <fcntl.h>
#include <unistd.h>

/* Returns the length read; the text always ends in a NUL. */
static inline size_t read_start_of(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return length;
}
