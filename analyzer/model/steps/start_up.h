/* Lines that only warm graphs up: they replay each new graph a few times, before the line that puts them to work. */
#pragma once

#include "support/base.h"

/* Of one line. Launches are numbered through the process, from 1. */
struct launch_history {
    uint64_t first, last;
    uint64_t latest;        /* the recording, unless it was new */
    uint64_t oldest_reused; /* of those that it was the first to launch, by another line; or 0 */
    uint64_t rounds;        /* visits with new recordings */
    uint64_t newest_round;  /* the first recording of the latest of those */
    uint64_t visit_of_newest_round;
    bool warms_up;
};

struct first_launch {
    uint64_t recording;
    uint32_t line;
};

struct steps;
struct call_site;

/* Returns whether no recording as new as this one had been launched. */
bool start_up_note_launch(struct steps *steps, struct call_site *site, uint64_t recording);
/* Marks those lines, and says whether there are any. */
bool find_start_up(struct steps *steps);
