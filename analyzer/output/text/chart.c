#include "chart.h"

#include "support/saturate.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { WIDTH = 64, HEIGHT = 12, AXIS_WIDTH = 10 };

char part_symbol(enum part part)
{
    return part < PART_LIBRARY ? "#.GXN"[part] : part < PART_REST ? 'L' : '-';
}

static const char *paint(enum part part)
{
    static const enum style styles[] = {STYLE_GREEN, STYLE_DIM, STYLE_CYAN, STYLE_RED, STYLE_YELLOW};
    const char *symbol = format("%c", part_symbol(part));
    return styled(part < PART_LIBRARY ? styles[part] : part < PART_REST ? STYLE_BOLD : STYLE_DIM, symbol);
}

/* What changes least lies lowest, and the cache on top, so that the growth of tensors shows as a slope. */
static enum part part_at_height(const struct usage *usage, uint64_t height)
{
    for (enum part part = PART_REST; part > PART_CACHED; part--) {
        if (height < usage->parts[part])
            return part;
        height -= usage->parts[part];
    }
    return height < usage->parts[PART_TENSORS]                               ? PART_TENSORS
           : height - usage->parts[PART_TENSORS] < usage->parts[PART_CACHED] ? PART_CACHED
                                                                             : PART_COUNT;
}

static const struct usage *fullest(const struct usage *points, uint64_t count, int column)
{
    uint64_t first = column * count / WIDTH, end = MAX((column + 1) * count / WIDTH, first + 1);
    const struct usage *best = &points[first];
    for (uint64_t at = first; at < end; at++)
        best = points[at].in_use >= best->in_use ? &points[at] : best;
    return best;
}

void print_chart(const struct device *device, bool by_step)
{
    const struct usage_history *usage_history = by_step ? &device->by_step : &device->by_time;
    uint64_t skipped = by_step && usage_history->stride == 1 && usage_history->count > 1; /* step 0 is start-up */
    struct usage columns[WIDTH];
    uint64_t least_rest = UINT64_MAX, most_rest = 0, most_own = 0, top = 0;
    for (int column = 0; column < WIDTH; column++) {
        struct usage *usage = &columns[column];
        *usage = *fullest(usage_history->points + skipped, usage_history->count - skipped, column);
        least_rest = usage_total(usage) ? MIN(least_rest, usage->parts[PART_REST]) : least_rest;
        most_rest = MAX(most_rest, usage->parts[PART_REST]);
        most_own = MAX(most_own, usage_total(usage) - usage->parts[PART_REST]);
    }
    /* The context's share would flatten a small job, so the axis starts above it. Busy neighbours would drown it. */
    bool rest_drowns = most_rest - MIN(most_rest, least_rest) > most_own;
    uint64_t bottom = rest_drowns ? 0 : least_rest;
    for (int column = 0; column < WIDTH; column++) {
        columns[column].parts[PART_REST] *= !rest_drowns;
        top = MAX(top, usage_total(&columns[column]));
    }
    if (top <= bottom)
        return;
    for (int row = HEIGHT - 1; row >= 0; row--) {
        bool labelled = row == HEIGHT - 1 || row == HEIGHT / 2 - 1;
        printf("%*s |", AXIS_WIDTH,
               labelled ? as_bytes(saturated(bottom + (double)(top - bottom) * (row + 1) / HEIGHT)) : "");
        for (int column = 0, spaces = 0; column < WIDTH; column++) {
            enum part part =
                part_at_height(&columns[column], saturated(bottom + (top - bottom) * (row + 0.5) / HEIGHT));
            if (part == PART_COUNT) {
                spaces++;
            } else {
                printf("%*s%s", spaces, "", paint(part));
                spaces = 0;
            }
        }
        putchar('\n');
    }
    char rule[WIDTH + 1] = "";
    printf("%*s +%s\n", AXIS_WIDTH, as_bytes(bottom), (char *)memset(rule, '-', WIDTH));
    const char *start = by_step ? "step 1" : "0 s";
    const char *end = by_step ? format("step %s", as_number(device->final.step))
                              : as_duration(usage_history->count * usage_history->stride);
    printf("%*s  %s%*s\n", AXIS_WIDTH, "", start, WIDTH - (int)strlen(start), end);
}
