#include "words.h"

#include <inttypes.h>

const char *as_number(uint64_t number)
{
    return number < 1000 ? format("%" PRIu64, number)
                         : format("%s,%03" PRIu64, as_number(number / 1000), number % 1000);
}

const char *counted(uint64_t count, const char *noun)
{
    return format("%s %s%s", as_number(count), noun,
                  count == 1                                      ? ""
                  : ends_with(noun, "s") || ends_with(noun, "ch") ? "es"
                                                                  : "s");
}

const char *as_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    return format("%.*f %s", unit && value < 99.95, value, units[unit]);
}

const char *as_byte_range(uint64_t smallest, uint64_t largest)
{
    const char *from = as_bytes(smallest), *to = as_bytes(largest);
    return strcmp(from, to) ? format("%s to %s", from, to) : from;
}

const char *as_duration(uint64_t microseconds)
{
    uint64_t seconds = microseconds / 1000000;
    if (microseconds < 1000)
        return format("%" PRIu64 " us", microseconds);
    if (!seconds)
        return format("%.*f ms", microseconds < 10000, microseconds / 1e3);
    if (seconds < 120)
        return format("%.1f s", microseconds / 1e6);
    if (seconds < 7200)
        return format("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    return format("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

const char *as_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * MIN(part, whole) / whole : 0;
    return part && percent < 1 ? "<1%" : part < whole && percent > 99 ? ">99%" : format("%.0f%%", percent);
}

const char *as_ranges(const char *noun, const number_list *set, size_t most)
{
    const char *text = "";
    for (size_t first = 0, last, shown = 0; first < set->count; first = last + 1, shown++) {
        for (last = first; last + 1 < set->count && set->items[last + 1] == set->items[last] + 1;)
            last++;
        if (shown + 1 >= most && last + 1 < set->count)
            continue;
        const char *separator = !*text ? "" : shown >= most ? ", ... " : ", ";
        text = format("%s%s%" PRIu64, text, separator, set->items[first]);
        if (last > first)
            text = format("%s-%" PRIu64, text, set->items[last]);
    }
    return format("%s%s %s", noun, set->count == 1 ? "" : "s", text);
}
