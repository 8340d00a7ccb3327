#include "unit.h"

#include "model/job/source_text.h"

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

TEST(a_statement_overwrites_a_variable_only_if_it_does_not_read_it)
{
    assert_true(text_overwrites("out = model(batch)", "out"));
    assert_true(text_overwrites("loss, out=model(batch.out, 'out', outer)", "out"));
    const char *others[] = {"out = layer(out)", "out = out.relu()", "out += f(x)",  "out == f(x)", "out[0] = f(x)",
                            "self.out = f(x)",  "f(out=x)",         "outer = f(x)", "y = f(out)",  ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(text_overwrites(others[i], "out"));
}
