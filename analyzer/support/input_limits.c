#include "input_limits.h"

#include "words.h"

#define LIFTING_VARIABLE "GRAPHWATCH_NO_LIMITS"

void refuse_beyond_limit(const char *file, uint64_t limit, const char *what)
{
    const char *lifted = getenv(LIFTING_VARIABLE);
    if (!lifted || !*lifted || !strcmp(lifted, "0"))
        fatal("%s: refused: it passes the limit of %s %s. If you trust the input, set " LIFTING_VARIABLE "=1", file,
              as_number(limit), what);
}
