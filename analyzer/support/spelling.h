/* What a mistyped word was meant to be. */
#pragma once

#include "base.h"

/* "; did you mean check?", to end a complaint with. NULL if the word is one of those known, or like none of them. */
const char *did_you_mean(const char *typed, const string_list *known);
