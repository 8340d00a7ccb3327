/* What all of the shim uses. It lives in someone else's process, so its code obeys the rules in ARCHITECTURE.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Prints one line on standard error, with a single write. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* The top bits of a product with it are well spread. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15u

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * GOLDEN_RATIO;
    return hash ^ hash >> 32;
}
