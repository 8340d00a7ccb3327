#include "rise.h"

#include "rate.h"

/* The flights from one on, up to a step. */
struct stretch {
    uint64_t since, until, rises, longest_pause;
};

static struct stretch stretch_from(const struct staircase *stairs, size_t first, uint64_t end)
{
    struct stretch stretch = {.since = stairs->flights.items[first].first_step};
    for (size_t i = first; i < stairs->flights.count && stairs->flights.items[i].first_step <= end; i++) {
        const struct flight *flight = &stairs->flights.items[i];
        stretch.until = MIN(flight->last_step, end);
        stretch.rises += flight->rises;
        stretch.longest_pause =
            MAX(stretch.longest_pause, MAX(flight->longest_pause, i > first ? flight->pause_before : 0));
    }
    return stretch;
}

/* A cache that fills at random slows down all the way. A leak may follow a fast start, and then needs more proof. */
static bool keeps_its_rate(const double quarters[4], uint64_t rises)
{
    double early = quarters[0] + quarters[1], late = quarters[2] + quarters[3];
    bool after_fast_start =
        rises >= RISES_AFTER_FAST_START && 100 * MIN(quarters[2], quarters[3]) >= STEADY_RATE_PERCENT * quarters[1];
    return late > 0 && (100 * late >= LEAK_KEPT_RATE_PERCENT * early || after_fast_start);
}

static struct rise judge(const struct staircase *stairs, struct stretch stretch, uint64_t end, uint64_t least_rises)
{
    struct rate rate = {.longest_gap = stretch.longest_pause, .quiet_tail = end - MIN(end, stretch.until)};
    if (stretch.rises < least_rises || stretch.until <= stretch.since ||
        end + 2 < stretch.since + STEPS_TO_JUDGE_GROWTH || !rate_goes_on(&rate))
        return (struct rise){0};
    double quarter = (double)(stretch.until - stretch.since) / 4, quarters[4];
    for (int i = 0; i < 4; i++)
        quarters[i] =
            staircase_at(stairs, stretch.since + (i + 1) * quarter) - staircase_at(stairs, stretch.since + i * quarter);
    if (!keeps_its_rate(quarters, stretch.rises))
        return (struct rise){0};
    return (struct rise){stretch.since, stretch.until, (quarters[2] + quarters[3]) / (2 * quarter)};
}

/* A change point: a pause far longer than any after it. Bursts that come again and again have those too, so it must
 * also be far longer than any before it, or follow next to nothing. */
static bool is_onset(const struct staircase *stairs, size_t at, struct stretch before, struct stretch after)
{
    const struct flight *flight = &stairs->flights.items[at];
    double risen_before = (double)(flight[-1].last_bytes - stairs->flights.items[0].first_bytes);
    double risen_after = staircase_at(stairs, after.until) - (double)flight[-1].last_bytes;
    return flight->pause_before > ONSET_PAUSE_FACTOR * MAX(after.longest_pause, 1) &&
           (flight->pause_before > ONSET_PAUSE_FACTOR * before.longest_pause ||
            ONSET_PAUSE_FACTOR * risen_before < risen_after);
}

static struct rise latest_rise(const struct staircase *stairs, uint64_t end)
{
    for (size_t at = stairs->flights.count; at-- > 1;) {
        struct stretch after = stretch_from(stairs, at, end),
                       before = stretch_from(stairs, 0, stairs->flights.items[at - 1].last_step);
        if (after.rises >= LEAST_RISES && is_onset(stairs, at, before, after))
            return judge(stairs, after, end, before.rises < LEAST_RISES ? LEAST_RISES : RISES_AFTER_A_PAUSE);
    }
    return judge(stairs, stretch_from(stairs, 0, end), end, LEAST_RISES);
}

/* The lowest points of noise make a few low stairs too, and its last climb makes some more. */
static bool is_more_than_noise(const struct staircase *stairs, struct rise rise)
{
    uint64_t top = LAST(&stairs->flights).last_step, end = MIN(rise.until, top - MIN(top, stairs->longest_fall));
    double risen_late = staircase_at(stairs, end) - staircase_at(stairs, (rise.since + rise.until) / 2.0);
    return risen_late >= (double)stairs->deepest_fall ||
           stretch_from(stairs, 0, end).rises >= stretch_from(stairs, 0, rise.since).rises + RISES_AFTER_A_PAUSE;
}

/* The top of a staircase that has fallen before may be one more tooth. It proves a leak only by being far higher than
 * any, or else by what lies below it. */
struct rise find_rise(const struct staircase *stairs, uint64_t end)
{
    if (!stairs->flights.count)
        return (struct rise){0};
    struct rise rise = latest_rise(stairs, end);
    double risen = staircase_at(stairs, rise.until) - staircase_at(stairs, rise.since);
    if (!stairs->deepest_fall || (rise.bytes_per_step && risen >= TEETH_TO_OUTGROW * (double)stairs->deepest_fall))
        return rise;
    rise = latest_rise(stairs, end - MIN(end, stairs->longest_fall));
    bool outlasts_teeth = rise.until - rise.since >= TEETH_TO_OUTGROW * stairs->longest_fall;
    return outlasts_teeth && is_more_than_noise(stairs, rise) ? rise : (struct rise){0};
}
