#include "unit.h"

#include "support/base.h"
#include "support/quantities.h"

struct example {
    const char *text;
    uint64_t value;
};

static void expect(bool (*parse)(const char *, uint64_t *), const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        uint64_t value = 0;
        if (parse(example->text, &value) != (example->value != UINT64_MAX) ||
            (example->value != UINT64_MAX && value != example->value))
            fail_msg("'%s' gave %lu", example->text, value);
    }
}

#define REFUSED UINT64_MAX

TEST(sizes)
{
    const struct example examples[] = {
        {"2GiB", 2ull << 30},
        {"2 GB", 2000000000},
        {"1.5g", 3 << 29},
        {" 512 mib ", 512 << 20},
        {"64Ki", 64 << 10},
        {".5T", 1ull << 39},
        {"4096", 4096},
        {"1,048,576", 1 << 20},
        {"0", 0},
        {"1_000k", 1024000},
        {"1,5GB", REFUSED},
        {"1,500 GB", REFUSED},
        {"-1G", REFUSED},
        {"GB", REFUSED},
        {"", REFUSED},
        {"2 gigs", REFUSED},
        {"1.2.3", REFUSED},
        {"2 G B", REFUSED},
        {"99999999999T", REFUSED},
    };
    expect(parse_size, examples, COUNT_OF(examples));
}

TEST(durations)
{
    const struct example examples[] = {
        {"90s", 90000000},       {"250ms", 250000}, {"1.5 min", 90000000}, {"1:30", 90000000},
        {"1:00:01", 3601000000}, {"90", REFUSED},   {"1:", REFUSED},       {"3 days", REFUSED},
    };
    expect(parse_duration, examples, COUNT_OF(examples));
}
