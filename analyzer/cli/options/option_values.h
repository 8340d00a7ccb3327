/* The kinds of value that an option can take, and how each is read. */
#pragma once

#include "gate/gate.h"

/* KIND(name, the type of its field). An option that was not given leaves its field zero, save that a count, a positive,
 * a size and a percent are NO_LIMIT. A choice is numbered from 1, in the order in which the row's value lists them. */
#define OPTION_KINDS(KIND) \
    KIND(flag, bool) \
    KIND(text, const char *) \
    KIND(file, const char *) \
    KIND(folder, const char *) \
    KIND(choice, unsigned) \
    KIND(count, uint64_t) \
    KIND(positive, uint64_t) \
    KIND(size, uint64_t) \
    KIND(percent, uint64_t) \
    KIND(microseconds, uint64_t) \
    KIND(ranks, const char *) \
    KIND(run, long) \
    KIND(moment, unsigned) \
    KIND(baseline, const struct baseline *) \
    KIND(ignore, __typeof__((struct policy){0}.ignores))

#define KIND_TYPE(name, type) typedef type name##_value;
OPTION_KINDS(KIND_TYPE)
#define KIND_ID(name, type) KIND_##name,
enum option_kind { OPTION_KINDS(KIND_ID) };

struct option_row {
    const char *name, *value, *help;
    size_t offset; /* in struct options */
    enum option_kind kind;
    unsigned commands; /* a bit for each command that takes it */
    char letter;
};

struct options;
void set_default(struct options *options, const struct option_row *row);
/* Fails, and says what the option takes, if the text is not that. */
void set_option(struct options *options, const struct option_row *row, const char *text);
/* The text's number among words such as "step|time". Fails, in the taker's name, if it is none of them. */
unsigned read_choice(const char *taker, const char *words, const char *text);
/* Fails, with a suggestion or else the list of rules, if there is no such rule. */
enum rule_id rule_meant(const char *name);
