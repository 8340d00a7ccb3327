/* The addresses that live executables hold, checked at each replay against what has been freed since.
 *
 * A block and a segment each list the holds on them. A free moves those to their recordings, and a replay looks only
 * at what was moved to it. So the cost follows the frees, not replays times addresses. */
#pragma once

#include "model/memory/blocks.h"
#include "recording.h"

/* The worst comes last. */
enum staleness { STALE_FREED, STALE_REUSED, STALE_UNMAPPED };

/* A place in the program. */
struct site {
    uint32_t stack, context;
};

/* How one address went stale. */
struct story {
    const struct recording *recording;
    const struct kernel *kernel; /* NULL for other nodes */
    const char *what;            /* the kernel's name, "copy", or the collective */
    int argument;                /* counted from 1; 0 if it is no kernel's */
    enum trust trust;
    bool collective, pinned, remapped, may_not_run;
    uint64_t address, size;
    struct site allocated, captured, freed, unmapped, owner, replayed;
    uint64_t step, position; /* of the first replay that used it stale */
};

/* All that went stale in one way through one line. */
struct stale_use {
    uint64_t key;
    enum staleness staleness;
    struct story story; /* of the first */
    uint64_t addresses;
    UT_hash_handle hh;
};

struct holds {
    struct stale_use *stale;
    bool nccl_registers_buffers;
    bool by_node; /* from the survey: the program changes single nodes, so they cannot share holds */
};

/* What the calls of a replay or a free have in common. */
struct event {
    struct site site;
    uint64_t step, position;
};

/* `story` says what holds the address. The rest comes from `input`, whose block may have been freed already. */
void holds_add(struct recording *recording, const struct input *input, struct story story, struct blocks *blocks);
/* Drops the holds of one node, or with ALL_NODES all of them. */
enum { ALL_NODES = -1 };
void holds_drop(struct recording *recording, int64_t node);
/* The holds of a disabled node wait unchecked until it is enabled again. */
void holds_enable(struct recording *recording, uint32_t node, bool is_enabled);

void holds_note_free(struct block *tensor, struct site site);
void holds_note_unmap(struct segment *segment, struct site site);
void holds_check(struct holds *holds, struct recording *recording, struct blocks *blocks, struct event replay);
