/* Follows the replays of graphs that use pools, for one that overwrites what another needs. */
#pragma once

#include "recording.h"

enum conflict_kind {
    CONFLICT_LOST,         /* all that a replay gave was overwritten before any other work */
    CONFLICT_READ_LATE,    /* a copy read an output that had been overwritten */
    CONFLICT_OUT_OF_ORDER, /* likewise a replay */
    CONFLICT_AT_ONCE,
    CONFLICT_KINDS
};

struct replay {
    struct recording *recording;
    struct mark launch;
    struct site site;
    uint64_t step, eager_kernels; /* the latter of the whole process, before it */
};

/* The first of its kind, or the first that is proved. */
struct pool_conflict {
    uint64_t times;
    bool is_proved;
    struct replay overwriting;
    struct replay needing;          /* for a copy it has no recording */
    const struct pool_block *block; /* NULL for replays at once */
};

enum { REPLAYS_REMEMBERED = 256 };

struct pool_conflicts {
    struct pool_conflict found[CONFLICT_KINDS];
    uint64_t turns; /* one for each such replay */
};

struct replay_log {
    struct replay *ring;
    uint64_t first_turn;     /* that nothing is missing since */
    uint64_t in_order_since; /* each replay from this turn on was of a later capture than the one before */
    uint64_t copied_turn, streams_changed_turn;
    struct pair *pairs;
    struct pool_conflict loss; /* it counts once some work follows that could have wanted the outputs */
};

void conflicts_note_replay(struct pool_conflicts *conflicts, struct replay_log *log, struct stream_order *order,
                           struct replay replay);
/* `copy` has a site, a step and a count of kernels. */
void conflicts_note_copy(struct pool_conflicts *conflicts, struct replay_log *log, struct pool_block *block,
                         bool is_source, struct replay copy);
void conflicts_note_kernels(struct pool_conflicts *conflicts, struct replay_log *log);
void conflicts_note_gap(const struct pool_conflicts *conflicts, struct replay_log *log);
void replay_log_release(struct replay_log *log);
