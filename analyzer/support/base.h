/* Memory, vectors and strings. The analyzer is short-lived, so running out of memory simply ends it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum exit_status { STATUS_PASS, STATUS_FAIL, STATUS_USAGE, STATUS_INCONCLUSIVE };

#define PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
/* For the path that every record takes, and for what must stay off it. */
#define INLINED inline __attribute__((always_inline))
#define CALLEES_INLINED __attribute__((flatten))
#define NOT_INLINED __attribute__((noinline))
#define RARE __attribute__((cold, noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* If set, it clears the line that a complaint is about to be printed on. */
extern void (*before_complaint)(void);
PRINTF(1) void complain(const char *format, ...);
/* Complains, and exits with STATUS_USAGE. */
PRINTF(1) _Noreturn void fatal(const char *format, ...);

/* Zeroed memory that lasts until the program ends. */
void *keep(size_t size);
/* A copy of the value that lasts as long. */
#define KEEP_COPY(value) memcpy(keep(sizeof(value)), &(value), sizeof(value))
/* A thread that has kept memory calls this as it ends. */
void hand_over_kept(void);
/* A string that lasts until the program ends. */
PRINTF(1) char *format(const char *format, ...);
/* Likewise a copy, with control characters and bytes that are not UTF-8 replaced, so it is safe to print. */
char *printable(const char *bytes, size_t length);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
const char *base_name(const char *path);
/* Whether the text holds any of the parts, which end with NULL. */
bool contains_any(const char *text, const char *const parts[]);

/* The top bits of a product with it are well spread. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15u

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * GOLDEN_RATIO + 1;
    return hash ^ hash >> 32;
}
uint64_t hash_string(const char *text);

static inline uint64_t rounded_ratio(uint64_t dividend, uint64_t divisor)
{
    return divisor ? (dividend + divisor / 2) / divisor : 0;
}

#define VECTOR(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

void vector_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Makes the vector at least this long. New items are zero. */
#define EXTEND(vector, length) \
    do { \
        size_t length_ = (length); \
        if (length_ > (vector)->capacity) \
            vector_grow(&(vector)->items, &(vector)->capacity, length_, sizeof *(vector)->items); \
        if (length_ > (vector)->count) { \
            memset((vector)->items + (vector)->count, 0, (length_ - (vector)->count) * sizeof *(vector)->items); \
            (vector)->count = length_; \
        } \
    } while (0)

#define PUSH(vector, ...) \
    do { \
        if (!(vector)->items || (vector)->count == (vector)->capacity) \
            vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + 1, sizeof *(vector)->items); \
        (vector)->items[(vector)->count] = __VA_ARGS__; \
        (vector)->count++; \
    } while (0)

#define LAST(vector) ((vector)->items[(vector)->count - 1])
#define RELEASE(vector) (free((vector)->items), (void)memset(vector, 0, sizeof *(vector)))
#define SORT(vector, compare) \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) : (void)0)
#define FOR_EACH(item, vector) \
    for (__typeof__(&*(vector)->items) item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef VECTOR(uint64_t) number_list;
typedef VECTOR(const char *) string_list;

/* Sorts the numbers, and drops repeats. */
void make_set(number_list *numbers);
