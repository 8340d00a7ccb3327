/* When things were recorded, on some clock, and what that alone allows one to say. Counts of recordings prove
 * nothing, since a server may record thousands as it starts; only the ticks at which any was made count. */
#pragma once

#include "support/base.h"
#include "thresholds.h"

struct rate {
    uint64_t origin;      /* the tick before it began, from which all the rest is counted */
    uint64_t length;      /* of the clock */
    uint64_t ticks, last; /* with recordings */
    uint64_t early, late; /* ticks with recordings after warm-up, in the clock's first and second half */
    uint64_t bursts;      /* runs of such ticks with quiet before them */
    uint64_t longest_gap, quiet_tail;
};

/* Takes the ticks, counted from 1, and makes a set of them. */
struct rate rate_of(number_list *ticks, uint64_t length);
/* The same from a change point on, if there is one: a pause far longer than any other, with enough after it to judge.
 */
struct rate rate_since_onset(number_list *ticks, uint64_t length);
/* The quiet at the end is clearly longer than any pause that recording has come back from. */
bool rate_is_quiet(const struct rate *rate);
/* ... and long beside the time that recording went on for. */
bool rate_has_settled(const struct rate *rate);
/* The quiet at the end is no longer than the pauses so far would lead one to expect. */
bool rate_goes_on(const struct rate *rate);
/* The second half is not much slower than the first. */
bool rate_is_kept(const struct rate *rate);
