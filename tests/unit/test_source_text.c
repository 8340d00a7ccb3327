#include "unit.h"

#include "evidence/source_text.h"

TEST(a_line_reads_an_expression_only_whole)
{
    assert_true(line_reads("y = x * scale", "scale", false));
    assert_true(line_reads("f(x, alpha=-self.rate)", "self.rate", false));
    assert_true(line_reads("y = x * settings[\"beta\"] + 1", "settings['beta']", false));
    assert_true(line_reads("y = f(x) if scale == 2 else x", "scale", false));
    const char *others[] = {"y = x * rescale", "y = x.scale",    "y = scale(x)",   "y = scale.sum()", "f(x, scale=2)",
                            "scale = f(x)",    "y = x  # scale", "y = x['scale']", "y = x[:scale]",   "y = x * scales"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(line_reads(others[i], "scale", false));
}
