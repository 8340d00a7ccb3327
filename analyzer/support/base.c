#include "base.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

/* Nothing reads these lists. They keep the blocks reachable, so that a leak checker reports only true leaks. */
static __thread VECTOR(void *) kept;
static VECTOR(void *) handed_over;

void (*before_complaint)(void);

static void make_printable(char *text, size_t length);

/* A complaint may quote the name of a file that came from anywhere. It allocates nothing, since memory may be out. */
static void complain_with(const char *format, va_list arguments)
{
    char text[2 * PATH_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    make_printable(text, strlen(text));
    if (before_complaint)
        before_complaint();
    fflush(stdout);
    fprintf(stderr, "graphwatch: %s\n", text);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

void fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    exit(STATUS_USAGE);
}

static void *keep_block(void *block)
{
    if (!block)
        fatal("out of memory");
    PUSH(&kept, block);
    return block;
}

void hand_over_kept(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    PUSH(&handed_over, kept.items);
    pthread_mutex_unlock(&lock);
}

void *keep(size_t size)
{
    return keep_block(calloc(1, size ? size : 1));
}

char *format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep_block(length < 0 ? NULL : text);
}

/* The length of the printable UTF-8 character at the start, or 0. */
static size_t printable_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*bytes < 0x80)
        return *bytes >= ' ' && *bytes != 0x7f;
    size_t length = *bytes >= 0xf8 ? 0 : *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc0 ? 2 : 0;
    if (!length || length > available)
        return 0;
    uint32_t character = *bytes & 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    return character >= smallest[length] && character <= 0x10ffff && character >> 11 != 0xd800 >> 11 ? length : 0;
}

static void make_printable(char *text, size_t length)
{
    for (size_t at = 0, step; at < length; at += step ? step : 1)
        if (!(step = printable_length((const uint8_t *)text + at, length - at)))
            text[at] = text[at] == '\t' || text[at] == '\n' ? ' ' : '?';
}

char *printable(const char *bytes, size_t length)
{
    char *copy = memcpy(keep(length + 1), bytes, length);
    make_printable(copy, length);
    return copy;
}

bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool contains_any(const char *text, const char *const parts[])
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

uint64_t hash_string(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = mix(hash, (uint8_t)*text++);
    return hash;
}

void vector_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    *capacity = MAX(wanted, MAX(2 * *capacity, 4));
    if (!(items = reallocarray(items, *capacity, item_size)))
        fatal("out of memory");
    memcpy(items_pointer, &items, sizeof items);
}

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

void make_set(number_list *numbers)
{
    SORT(numbers, by_value);
    size_t count = 0;
    FOR_EACH(number, numbers) {
        if (!count || numbers->items[count - 1] != *number)
            numbers->items[count++] = *number;
    }
    numbers->count = count;
}
