#pragma once

#include <stdint.h>

enum { LONGEST_CHARACTER = 4 };

/* Returns where it ends. libc would convert by the program's locale, which is seldom UTF-8. */
static inline char *put_utf8(char *at, uint32_t code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *at++ = (char)(more ? 0xff80u >> more | code >> 6 * more : code);
    while (more--)
        *at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return at;
}
