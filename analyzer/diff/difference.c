#include "difference.h"

#include "support/saturate.h"
#include "support/words.h"

#include <math.h>

static const struct {
    const char *name;
    bool is_setup;
} topics[] = {
#define TOPIC_ROW(id, name, is_setup) {name, is_setup},
    TOPICS(TOPIC_ROW)};

const char *topic_name(enum topic topic)
{
    return topics[topic].name;
}

bool topic_is_setup(enum topic topic)
{
    return topics[topic].is_setup;
}

void add_change(struct difference *difference, const char *subject, const char *a, const char *b)
{
    /* The weight keeps them in the order in which they came. */
    PUSH(&difference->changes,
         (struct contrast){.subject = subject, .values = {a, b}, .weight = -(double)difference->changes.count});
}

struct contrast *add_figures(struct difference *difference, const char *subject, const struct amount amounts[SIDES],
                             const char *spell(double))
{
    struct contrast change = {
        .subject = subject, .has_figures = true, .weight = fabs(amounts[SIDE_A].usual - amounts[SIDE_B].usual)};
    FOR_EACH_SIDE(side)
    {
        change.figures[side] = amounts[side].usual;
        change.values[side] = amounts[side].usual > 0 ? spell(amounts[side].usual) : NULL;
    }
    PUSH(&difference->changes, change);
    return &LAST(&difference->changes);
}

static int by_weight(const void *a, const void *b)
{
    const struct contrast *left = a, *right = b;
    return ORDER(right->weight, left->weight) ?: strcmp(left->subject, right->subject);
}

void add_difference(difference_list *list, struct difference difference)
{
    SORT(&difference.changes, by_weight);
    if (difference.changes.count || difference.headline)
        PUSH(list, difference);
}

void release_differences(difference_list *list)
{
    FOR_EACH(difference, list) {
        RELEASE(&difference->changes);
        RELEASE(&difference->processes);
    }
    RELEASE(list);
}

static uint64_t whole(double figure)
{
    return saturated(round(figure));
}

const char *spell_count(double count)
{
    return count < 0.75 ? format("%.1f", count) : as_number(whole(count));
}

const char *spell_bytes(double bytes)
{
    return as_bytes(whole(bytes));
}

bool counts_differ(const struct amount counts[SIDES])
{
    return amounts_differ(counts[SIDE_A], counts[SIDE_B], COUNT_TOLERANCE) &&
           fabs(counts[SIDE_A].usual - counts[SIDE_B].usual) >= COUNT_IN_MOST_STEPS;
}
