/* Sizes as people type them, for the shim's variables and the analyzer's options alike. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Reads digits with an optional point, and returns the rest without leading space, or NULL. A comma counts only
 * between groups of three digits and with no unit after it: "1,5 GB" and "1,500 GB" could each be read two ways. */
static inline const char *read_quantity(const char *text, double *value)
{
    text += strspn(text, " ");
    bool digits = false, grouped = false;
    double scale = 1;
    *value = 0;
    for (bool in_fraction = false;; text++) {
        if (isdigit((unsigned char)*text)) {
            *value = 10 * *value + (*text - '0');
            scale *= in_fraction ? 10 : 1;
            digits = true;
        } else if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else if ((*text == ',' || *text == '_') && digits && !in_fraction && strspn(text + 1, "0123456789") == 3) {
            grouped |= *text == ',';
        } else {
            break;
        }
    }
    *value /= scale;
    text += strspn(text, " ");
    return digits && !(grouped && *text && strcasecmp(text, "b") != 0) ? text : NULL;
}

static inline bool store_quantity(double value, uint64_t *result)
{
    *result = value < 0x1p63 ? (uint64_t)(value + 0.5) : 0;
    return value < 0x1p63;
}

static inline double size_unit(const char *unit)
{
    if (!*unit || !strcasecmp(unit, "b") || !strcasecmp(unit, "bytes"))
        return 1;
    const char *prefixes = "kmgt", *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    bool decimal = !strcasecmp(unit + 1, "b");
    if (!prefix || !(decimal || !unit[1] || !strcasecmp(unit + 1, "i") || !strcasecmp(unit + 1, "ib")))
        return 0;
    double factor = 1;
    for (const char *at = prefixes; at <= prefix; at++)
        factor *= decimal ? 1000 : 1024;
    return factor;
}

/* 2GiB, "2 GB", 1.5g, 512M, 1,000,000. GB is 10^9 bytes; GiB and a lone G are 2^30. */
static inline bool parse_size(const char *text, uint64_t *bytes)
{
    double value;
    const char *unit = read_quantity(text, &value);
    if (!unit)
        return false;
    char word[8];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(unit, " "), unit);
    double factor = size_unit(word);
    const char *rest = unit + strcspn(unit, " ");
    return factor && !rest[strspn(rest, " ")] && store_quantity(value * factor, bytes);
}
