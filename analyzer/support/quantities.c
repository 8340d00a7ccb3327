#include "quantities.h"

bool is_size_unit(const char *text)
{
    return *text && size_unit(text);
}

bool parse_duration(const char *text, uint64_t *microseconds)
{
    static const struct {
        const char *name;
        double factor;
    } units[] = {{"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"sec", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}};
    double value, seconds = 0;
    const char *rest = read_quantity(text, &value);
    if (rest && *rest == ':') {
        while (rest && *rest == ':') {
            seconds = 60 * (seconds + value);
            rest = read_quantity(rest + 1, &value);
        }
        return rest && !*rest && store_quantity((seconds + value) * 1e6, microseconds);
    }
    for (size_t i = 0; rest && i < COUNT_OF(units); i++)
        if (!strcasecmp(rest, units[i].name))
            return store_quantity(value * units[i].factor, microseconds);
    return false;
}
