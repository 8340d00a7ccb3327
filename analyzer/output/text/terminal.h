#pragma once

#include <stdbool.h>

enum colour_choice { COLOUR_UNSAID, COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };
enum style { STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_YELLOW, STYLE_GREEN, STYLE_CYAN };

void choose_colour(enum colour_choice choice);
/* The text, in that style if colour is on. */
const char *styled(enum style style, const char *text);
