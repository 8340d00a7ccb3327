#include "terminal.h"

#include "support/base.h"

#include <unistd.h>

static bool colour;

void choose_colour(enum colour_choice choice)
{
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool suits = isatty(STDOUT_FILENO) && !(refused && *refused) && !(terminal && !strcmp(terminal, "dumb"));
    colour = choice == COLOUR_ALWAYS || (suits && choice != COLOUR_NEVER);
}

const char *styled(enum style style, const char *text)
{
    static const char *const codes[] = {"1", "2", "1;31", "1;33", "1;32", "1;36"};
    return colour ? format("\033[%sm%s\033[0m", codes[style], text) : text;
}
