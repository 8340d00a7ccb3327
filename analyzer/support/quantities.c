#include "quantities.h"

#include <ctype.h>
#include <strings.h>

/* Reads digits with an optional point, and returns the rest without leading space, or NULL. A comma counts only
 * between groups of three digits and with no unit after it: "1,5 GB" and "1,500 GB" could each be read two ways. */
static const char *read_number(const char *text, double *value)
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

static bool store(double value, uint64_t *result)
{
    *result = value < 0x1p63 ? (uint64_t)(value + 0.5) : 0;
    return value < 0x1p63;
}

static double size_unit(const char *unit)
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

bool is_size_unit(const char *text)
{
    return *text && size_unit(text);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    double value;
    const char *unit = read_number(text, &value);
    if (!unit)
        return false;
    double factor = size_unit(format("%.*s", (int)strcspn(unit, " "), unit));
    const char *rest = unit + strcspn(unit, " ");
    return factor && !rest[strspn(rest, " ")] && store(value * factor, bytes);
}

bool parse_duration(const char *text, uint64_t *microseconds)
{
    static const struct {
        const char *name;
        double factor;
    } units[] = {{"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"sec", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}};
    double value, seconds = 0;
    const char *rest = read_number(text, &value);
    if (rest && *rest == ':') {
        while (rest && *rest == ':') {
            seconds = 60 * (seconds + value);
            rest = read_number(rest + 1, &value);
        }
        return rest && !*rest && store((seconds + value) * 1e6, microseconds);
    }
    for (size_t i = 0; rest && i < COUNT_OF(units); i++)
        if (!strcasecmp(rest, units[i].name))
            return store(value * units[i].factor, microseconds);
    return false;
}
