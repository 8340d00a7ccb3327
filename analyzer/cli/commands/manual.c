/* The man page, in roff. */
#include "cli/options/help.h"

#include "commands.h"
#include "support/embed.h"
#include "version.h"

/* The variables are described once, in this page's tables. */
EMBED(commands_page, "docs/commands.md");

/* A plain hyphen may be set as a character that no shell takes, and a leading dot would be a request. */
static const char *roff(const char *text)
{
    const char *result = *text == '.' ? "\\&" : "";
    for (; *text; text++)
        result = format("%s%s", result,
                        *text == '-'    ? "\\-"
                        : *text == '\\' ? "\\e"
                        : *text == '\'' ? "\\(aq"
                        : *text == '"'  ? "\\(dq"
                                        : format("%c", *text));
    return result;
}

static void print_entry(const char *term, const char *value, const char *meaning)
{
    printf(".TP\n\\fB%s\\fR%s\n%s\n", roff(term), value ? format(" \\fI%s\\fR", roff(value)) : "", roff(meaning));
}

static void print_command(enum command_id id)
{
    const struct command *command = &commands[id];
    printf(".SS \"%s\"\n%s\n", roff(usage_of(id)), roff(as_sentence(command->summary)));
    for (const struct option_row *row = NULL; (row = next_option(id, row));)
        if (strcmp(row->name, "help") != 0)
            print_entry(format("%s--%s", row->letter ? format("-%c, ", row->letter) : "", row->name), row->value,
                        row->help);
}

/* A table's cell, without its padding, the marks of code, or where its links lead. */
static const char *plain_cell(const char *cell)
{
    char *text = keep(strlen(cell) + 1), *end = text;
    for (cell += strspn(cell, " "); *cell; cell++) {
        if (starts_with(cell, "](") && strchr(cell, ')'))
            cell = strchr(cell, ')');
        else if (*cell != '`' && !(*cell == '[' && strstr(cell, "](")))
            *end++ = *cell;
    }
    while (end > text && end[-1] == ' ')
        *--end = '\0';
    return text;
}

static void print_variables(void)
{
    for (char *rest = format("%s", commands_page), *line; (line = strsep(&rest, "\n"));) {
        if (!starts_with(line, "| `GRAPHWATCH_"))
            continue;
        *strrchr(line++, '|') = '\0';
        const char *meaning = strrchr(line, '|');
        print_entry(plain_cell(format("%.*s", (int)strcspn(line, "|"), line)), NULL,
                    plain_cell(meaning ? meaning + 1 : ""));
    }
}

int command_manual(const struct options *options)
{
    (void)options;
    puts(".TH GRAPHWATCH 1 \"\" \"graphwatch " GRAPHWATCH_VERSION "\" \"User Commands\"\n.ad l\n.nh\n"
         ".SH NAME\ngraphwatch \\- find the cause of CUDA graph, GPU memory and NCCL faults\n"
         ".SH SYNOPSIS\n.B graphwatch\n.I COMMAND\n[\\fIOPTION\\fR...] ...\n"
         ".SH DESCRIPTION");
    printf("%s\n.PP\n.RS\n.nf\n%s.fi\n.RE\n.PP\n%s\n", roff(HELP_PURPOSE), roff(HELP_EXAMPLE), roff(HELP_TRACE));
    puts(".SH OPTIONS");
    for (const struct lone_option *option = lone_options; option->name; option++)
        print_entry(option->name, NULL, option->help);
    puts(".SH COMMANDS");
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        print_command(id);
    puts(".SH RULES\n.B graphwatch explain\n.I RULE\ngives the symptom, the cause, and a faulty and a fixed program.");
    for (const struct rule *rule = rules; rule < rules + RULE_COUNT; rule++)
        print_entry(rule->name, severity_name(rule->severity), rule->summary);
    puts(".SH ENVIRONMENT");
    print_variables();
    puts(".SH \"EXIT STATUS\"");
    print_entry("0", NULL, "success; for check, a pass");
    print_entry("1", NULL, "a finding fails the gate, or doctor found a problem");
    print_entry("2", NULL, "bad usage, or input that cannot be read");
    print_entry("3", NULL,
                "inconclusive: no graph was launched, the run was too short, the job died, or evidence is missing");
    puts(".PP\n.B run\nends as its command did. With \\fB\\-\\-check\\fR, a command that succeeded gives way to the "
         "verdict.");
    return STATUS_PASS;
}
