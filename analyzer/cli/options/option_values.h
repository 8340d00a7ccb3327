/* How each kind of value is read. */
#pragma once

#include "options.h"

void set_default(struct options *options, const struct option_row *row);
/* Fails, and says what the option takes, if the text is not that. */
void set_option(struct options *options, const struct option_row *row, const char *text);
/* The text's number among words such as "step|time". Fails, in the taker's name, if it is none of them. */
unsigned read_choice(const char *taker, const char *words, const char *text);
/* Fails, with a suggestion or else the list of rules, if there is no such rule. */
enum rule_id rule_meant(const char *name);
