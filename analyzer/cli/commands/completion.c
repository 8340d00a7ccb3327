/* Scripts that complete the command line, for bash, zsh and fish. */
#include "cli/options/help.h"

#include "cli/options/option_values.h"
#include "commands.h"
#include "support/embed.h"

EMBED(bash_completion, "analyzer/cli/commands/completion.bash");

/* What can stand in some place of the command line. */
struct offer {
    enum { OFFER_WORDS, OFFER_FILES, OFFER_FOLDERS, OFFER_COMMAND } kind;
    const char *words; /* with spaces between; may be empty */
};

static const char *replaced(const char *text, char old, const char *new)
{
    const char *result = "";
    for (; *text; text++)
        result = *text == old ? format("%s%s", result, new) : format("%s%c", result, *text);
    return result;
}

/* This form means the same to all three shells, so long as there is no backslash in it. */
static const char *quoted(const char *text)
{
    return format("'%s'", replaced(text, '\'', "'\\''"));
}

/* In a value's name, capitals stand for something to fill in, and lower case for itself. */
static struct offer offer_for(const char *value)
{
    const char *words = "";
    if (strstr(value, "RULE")) {
        for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
            words = format("%s %s", words, rules[rule].name);
        return (struct offer){OFFER_WORDS, words + 1};
    }
    for (char *rest = format("%s", value), *word; (word = strsep(&rest, "|"));)
        words = *word >= 'a' && *word <= 'z' ? format("%s %s", words, word) : words;
    return (struct offer){OFFER_WORDS, words + (*words == ' ')};
}

static struct offer offer_for_value(const struct option_row *row)
{
    if (row->kind == KIND_file || row->kind == KIND_baseline || row->kind == KIND_folder)
        return (struct offer){row->kind == KIND_folder ? OFFER_FOLDERS : OFFER_FILES, ""};
    return offer_for(row->kind == KIND_moment ? "peak|end" : row->value);
}

static struct offer offer_for_operands(enum command_id id)
{
    const char *operands = commands[id].operands;
    struct offer offer = offer_for(operands);
    if (*operands && !*offer.words)
        offer.kind = strstr(operands, "COMMAND") ? OFFER_COMMAND : OFFER_FILES;
    return offer;
}

static const char *for_bash(struct offer offer)
{
    static const char *const actions[] = {NULL, "-f", "-d", "-c"};
    return offer.kind == OFFER_WORDS ? format("(-W %s)", quoted(offer.words)) : format("(%s)", actions[offer.kind]);
}

static void print_bash(void)
{
    puts("# Says what may follow the word $2 in the command $1.\n_graphwatch_value() {\n    case $1:$2 in");
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        for (const struct option_row *row = NULL; (row = next_option(id, row));) {
            if (row->value)
                printf("    %s:--%s%s) offer=%s ;;\n", commands[id].name, row->name,
                       row->letter ? format(" | %s:-%c", commands[id].name, row->letter) : "",
                       for_bash(offer_for_value(row)));
        }
    }
    puts("    *) return 1 ;;\n    esac\n}\n\n_graphwatch_command() {\n    case $1 in");
    const char *first_words = "";
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        const char *names = "";
        for (const struct option_row *row = NULL; (row = next_option(id, row));) {
            names = format("%s --%s", names, row->name);
        }
        printf("    %s) options=%s offer=%s ;;\n", commands[id].name, quoted(names + 1),
               for_bash(offer_for_operands(id)));
        first_words = format("%s %s", first_words, commands[id].name);
    }
    const char *lone_names = "";
    for (const struct lone_option *option = lone_options; option->name; option++)
        lone_names = format("%s %s", lone_names, option->name);
    printf("    '' | help) options=%s offer=(-W %s) ;;\n    esac\n}\n\n", quoted(lone_names + 1),
           quoted(first_words + 1));
    fputs(bash_completion, stdout);
}

static const char *for_zsh(struct offer offer)
{
    static const char *const actions[] = {NULL, "_files", "_files -/", "_normal"};
    return offer.kind != OFFER_WORDS ? actions[offer.kind] : *offer.words ? format("(%s)", offer.words) : " ";
}

static void print_zsh_command(enum command_id id)
{
    struct offer operands = offer_for_operands(id);
    printf("        %s) _arguments -S%s", commands[id].name, operands.kind == OFFER_COMMAND ? " -A '-*'" : "");
    for (const struct option_row *row = NULL; (row = next_option(id, row));) {
        const char *help = replaced(replaced(row->help, '[', "\\["), ']', "\\]");
        const char *value =
            row->value ? format(":%s:%s", replaced(row->value, ':', "\\:"), for_zsh(offer_for_value(row))) : "";
        printf(" \\\n            %s", quoted(format("%s--%s%s[%s]%s", row->kind == KIND_ignore ? "*" : "", row->name,
                                                    row->value ? "=" : "", help, value)));
        if (row->letter)
            printf(" \\\n            %s",
                   quoted(format("-%c%s[%s]%s", row->letter, row->value ? "+" : "", help, value)));
    }
    if (*commands[id].operands)
        printf(" '*:%soperand:%s'", operands.kind == OFFER_COMMAND ? "::" : "", for_zsh(operands));
    puts(" ;;");
}

static void print_zsh(void)
{
    puts("#compdef graphwatch\n\n_graphwatch() {\n    if ((CURRENT == 2)); then\n        local -a first=(");
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        printf("            %s\n", quoted(format("%s:%s", commands[id].name, commands[id].summary)));
    for (const struct lone_option *option = lone_options; option->name; option++)
        printf("            %s\n", quoted(format("%s:%s", option->name, option->help)));
    puts("        )\n        _describe command first\n    else\n        shift words\n        ((CURRENT--))\n"
         "        case $words[1] in");
    for (enum command_id id = 0; id < COMMAND_COUNT; id++)
        print_zsh_command(id);
    puts("        esac\n    fi\n}\n\n# Loaded from fpath, or else sourced.\n"
         "if [[ $funcstack[1] == _graphwatch ]]; then _graphwatch \"$@\"; else compdef _graphwatch graphwatch; fi");
}

static const char *for_fish(struct offer offer)
{
    static const char *const actions[] = {NULL, "-F", "-f -a '(__fish_complete_directories)'",
                                          "-F -a '(__fish_complete_command)'"};
    return offer.kind == OFFER_WORDS ? format("-f -a %s", quoted(offer.words)) : actions[offer.kind];
}

static void print_fish(void)
{
    puts("function __graphwatch_in\n    set -l words (commandline -opc)\n    test \"$words[2]\" = \"$argv[1]\"\nend\n");
    for (const struct lone_option *option = lone_options; option->name; option++)
        printf("complete -c graphwatch -n __graphwatch_in -l %s -d %s\n", option->name + 2, quoted(option->help));
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        const char *start = format("complete -c graphwatch -n '__graphwatch_in %s'", commands[id].name);
        printf("complete -c graphwatch -n __graphwatch_in -f -a %s -d %s\n", commands[id].name,
               quoted(commands[id].summary));
        printf("%s %s\n", start, for_fish(offer_for_operands(id)));
        for (const struct option_row *row = NULL; (row = next_option(id, row));) {
            printf("%s -l %s%s%s -d %s\n", start, row->name, row->letter ? format(" -s %c", row->letter) : "",
                   row->value ? format(" -r %s", for_fish(offer_for_value(row))) : "", quoted(row->help));
        }
    }
}

int command_completion(const struct options *options)
{
    static void (*const printers[])(void) = {print_bash, print_zsh, print_fish};
    const char *shells = commands[COMMAND_completion].operands;
    if (options->operands.count != 1)
        fatal("usage: %s", usage_of(COMMAND_completion));
    printers[read_choice("completion", shells, options->operands.items[0]) - 1]();
    return STATUS_PASS;
}
