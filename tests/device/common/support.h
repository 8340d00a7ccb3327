/* Small things that all the stand-in libraries use. */
#pragma once
#include "unmodelled.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The signatures are NVIDIA's, and a device that computes nothing has no use for many of their parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Returns the call's error, if it has one. */
#define TRY(call) \
    do { \
        __auto_type error_ = (call); \
        if (error_) \
            return error_; \
    } while (0)

/* Holds a mutex until the end of the enclosing block. */
#define HOLD(mutex) \
    __attribute__((cleanup(release_mutex), unused)) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), mutex)

static inline void release_mutex(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline void *must_exist(void *memory)
{
    if (!memory)
        unmodelled("running out of host memory");
    return memory;
}

static inline void *zeroed(size_t size)
{
    return must_exist(calloc(1, size ? size : 1));
}

static inline void *duplicate(const void *original, size_t size)
{
    return size ? memcpy(zeroed(size), original, size) : zeroed(0);
}

/* Makes room for one more in an array that holds `count` items. Its capacity is implied: the next power of two. */
static inline void *grow(void *items, size_t count, size_t item_size)
{
    return count & (count - 1) ? items : must_exist(realloc(items, (count ? 2 * count : 1) * item_size));
}

#define APPEND(items, count, item) ((items) = grow(items, count, sizeof *(items)), (items)[(count)++] = (item))

/* The number in a SIM_* variable. */
static inline unsigned long long setting(const char *name, unsigned long long fallback)
{
    const char *text = getenv(name);
    char *end;
    if (!text || !*text)
        return fallback;
    unsigned long long value = strtoull(text, &end, 10);
    if (*end || *text == '-') {
        fprintf(stderr, "stand-in device: %s must be a whole number, not \"%s\"\n", name, text);
        abort();
    }
    return value;
}
