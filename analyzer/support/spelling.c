#include "spelling.h"

#include <ctype.h>

enum { LONGEST_WORD = 40, SHORTEST_PART = 3, MOST_SUGGESTIONS = 3, UNLIKE = 1000 };

/* Case, leading dashes and the choice between - and _ are no part of the spelling. */
static const char *plain(const char *word)
{
    char *copy = format("%.*s", LONGEST_WORD, word + strspn(word, "-"));
    for (char *at = copy; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return copy;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the other. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t rows = strlen(from), columns = strlen(to), cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replaced = cost[i - 1][j - 1] + (from[i - 1] != to[j - 1]);
            cost[i][j] = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

/* A slip of the fingers is likelier than a part typed for the whole. */
static size_t unlikeness(const char *typed, const char *known)
{
    size_t distance = edit_distance(typed, known);
    if (distance <= MAX(strlen(typed), strlen(known)) / 3)
        return distance;
    return strlen(typed) >= SHORTEST_PART && strstr(known, typed) ? UNLIKE - 1 : UNLIKE;
}

const char *did_you_mean(const char *typed, const string_list *known)
{
    const char *meant = NULL;
    size_t least = UNLIKE, ties = 0;
    FOR_EACH(word, known) {
        if (!strcmp(typed, *word))
            return NULL;
        size_t distance = unlikeness(plain(typed), plain(*word));
        if (distance < least) {
            least = distance;
            meant = *word;
            ties = 1;
        } else if (meant && distance == least && ties++ < MOST_SUGGESTIONS) {
            meant = format("%s or %s", meant, *word);
        }
    }
    return meant ? format("; did you mean %s?", meant) : NULL;
}
