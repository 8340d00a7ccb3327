/* Where the ranks of one communicator meet: a file in shared memory, named after its identity. */
#pragma once
#include "awaited.h"

#include <stdatomic.h>

enum { MOST_RANKS = 64, LARGEST_PARCEL = 64 << 10 };

typedef struct Hall Hall;

/* Once `aborted` is set, this rank waits for nothing. */
Hall *hall_enter(uint64_t identity, int size, int rank, const atomic_bool *aborted);
bool hall_is_full(Hall *hall);
/* Whether all that this rank has begun is over. */
bool hall_is_quiet(Hall *hall);
/* Whether it waits for a rank whose process is gone. */
bool hall_is_deserted(Hall *hall);

/* Each takes this rank's next turn. It is over when the others have taken theirs with the same signature. */
Awaited hall_meet_all(Hall *hall, uint64_t signature);
Awaited hall_meet_peer(Hall *hall, int peer, bool sends, uint64_t signature);

/* Where the root of this rank's next broadcast leaves its bytes for the others. */
void *hall_next_parcel(Hall *hall);

/* Calls that wait on the host take turns apart from the collectives, and each rank brings a number for all to read. */
uint64_t hall_bring(Hall *hall, uint64_t number);
bool hall_has_all_brought(Hall *hall, uint64_t turn);
uint64_t hall_brought_by(Hall *hall, uint64_t turn, int rank);
