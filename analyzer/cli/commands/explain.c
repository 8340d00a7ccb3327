#include "commands.h"

#include "cli/options/option_values.h"
#include "support/embed.h"

#include <stdio.h>

/* The manual's page for each rule is built in, so that the two cannot drift apart. */
#define RULE(id, name, severity, summary) EMBED(page_##id, "docs/rules/" name ".md");
#include "findings/rules.def"

static const char *const pages[RULE_COUNT] = {
#define RULE(id, name, severity, summary) page_##id,
#include "findings/rules.def"
};

static void print_page(const char *page)
{
    bool in_code = false;
    for (const char *line = page, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *text = format("%.*s", (int)(end - line), line);
        in_code ^= starts_with(text, "```");
        puts(starts_with(text, "```")   ? styled(STYLE_DIM, text)
             : !in_code && *text == '#' ? styled(STYLE_BOLD, text)
                                        : text);
    }
}

int command_explain(const struct options *options)
{
    FOR_EACH(name, &options->operands) {
        print_page(pages[rule_meant(*name)]);
    }
    for (const struct rule *rule = rules; !options->operands.count && rule < rules + RULE_COUNT; rule++)
        printf("%s%-9s%s\n", styled(STYLE_BOLD, format("%-30s", rule->name)), severity_name(rule->severity),
               rule->summary);
    return STATUS_PASS;
}
