#include "staircase.h"

#include "thresholds.h"

enum { MOST_FLIGHTS = 48, PARTS_WHEN_MERGED = 12 };

static double between(double at, double from, double to, double from_value, double to_value)
{
    return to > from ? from_value + (to_value - from_value) * (at - from) / (to - from) : to_value;
}

/* A pause that stands out from those after it may be where a leak began, so it is kept while there is room. */
static void merge_flights(struct staircase *stairs, bool keeps_pauses)
{
    uint64_t rises = 0;
    FOR_EACH(flight, &stairs->flights) {
        rises += flight->rises;
    }
    struct flight *kept = stairs->flights.items, *last = &LAST(&stairs->flights);
    for (const struct flight *next = kept + 1; next <= last; next++) {
        bool stands_out =
            keeps_pauses &&
            (next == last || next->pause_before > ONSET_PAUSE_FACTOR * MAX(next->longest_pause, next[1].pause_before));
        if (stands_out || PARTS_WHEN_MERGED * (kept->rises + next->rises) > MAX(rises, 2 * PARTS_WHEN_MERGED)) {
            *++kept = *next;
            continue;
        }
        kept->last_step = next->last_step;
        kept->last_bytes = next->last_bytes;
        kept->rises += next->rises;
        kept->longest_pause = MAX(kept->longest_pause, MAX(next->pause_before, next->longest_pause));
    }
    stairs->flights.count = kept + 1 - stairs->flights.items;
}

static void rise(struct staircase *stairs, uint64_t first, uint64_t rises, uint64_t step, uint64_t bytes)
{
    if (stairs->flights.count == MOST_FLIGHTS) {
        merge_flights(stairs, true);
        if (4 * stairs->flights.count > 3 * (size_t)MOST_FLIGHTS)
            merge_flights(stairs, false);
    }
    struct flight top = stairs->flights.count ? LAST(&stairs->flights) : (struct flight){0};
    step = MAX(step, top.last_step);
    first = MIN(MAX(first, top.last_step), step);
    rises = MAX(MIN(rises, step - first + 1), 1);
    /* Rises that were only counted may have been uneven. */
    uint64_t longest_pause = rises > 1 ? 2 * (step - first) / (rises - 1) : 0;
    PUSH(&stairs->flights,
         (struct flight){rises > 1 ? first : step, top.last_bytes + MAX((bytes - top.last_bytes) / rises, 1), step,
                         bytes, rises, (rises > 1 ? first : step) - top.last_step, longest_pause});
}

static void fall(struct staircase *stairs, uint64_t step, uint64_t bytes)
{
    struct flight lowest_lost = {0};
    while (stairs->flights.count && LAST(&stairs->flights).first_bytes > bytes)
        lowest_lost = stairs->flights.items[--stairs->flights.count];
    struct flight *top = stairs->flights.count ? &LAST(&stairs->flights) : &(struct flight){0};
    uint64_t held_since = lowest_lost.first_step;
    if (top->last_bytes > bytes) {
        top->rises = (uint64_t)between(bytes, top->first_bytes, top->last_bytes, 1, top->rises);
        held_since = top->last_step =
            (uint64_t)between(bytes, top->first_bytes, top->last_bytes, top->first_step, top->last_step);
        top->last_bytes = bytes;
    } else if (top->last_bytes < bytes) {
        PUSH(&stairs->flights, (struct flight){held_since, bytes, held_since, bytes, 1, lowest_lost.pause_before, 0});
    }
    stairs->deepest_fall = MAX(stairs->deepest_fall, stairs->highest - bytes);
    stairs->longest_fall = MAX(stairs->longest_fall, step - MIN(step, held_since));
}

void staircase_note(struct staircase *stairs, uint64_t step, uint64_t bytes)
{
    staircase_note_rises(stairs, step, 1, step, bytes);
}

void staircase_note_rises(struct staircase *stairs, uint64_t first, uint64_t rises, uint64_t step, uint64_t bytes)
{
    uint64_t top = stairs->flights.count ? LAST(&stairs->flights).last_bytes : 0;
    stairs->highest = MAX(stairs->highest, bytes);
    if (bytes > top)
        rise(stairs, first, rises, step, bytes);
    else if (bytes < top)
        fall(stairs, step, bytes);
}

double staircase_at(const struct staircase *stairs, double step)
{
    double from = 0, bytes = 0;
    FOR_EACH(flight, &stairs->flights) {
        if (step < flight->first_step)
            return between(step, from, flight->first_step, bytes, flight->first_bytes);
        if (step <= flight->last_step)
            return between(step, flight->first_step, flight->last_step, flight->first_bytes, flight->last_bytes);
        from = flight->last_step;
        bytes = flight->last_bytes;
    }
    return bytes;
}

uint64_t staircase_floor(const struct staircase *stairs, uint64_t step)
{
    uint64_t bytes = 0;
    FOR_EACH(flight, &stairs->flights) {
        if (flight->first_step <= step)
            bytes = step >= flight->last_step ? flight->last_bytes : (uint64_t)MIN(staircase_at(stairs, step), 1e18);
    }
    return bytes;
}
