/* The addresses that live executables hold, checked at each replay against what has been freed since.
 *
 * A block and a segment each list the captured addresses in them. A free moves those to their recordings, and a replay
 * looks only at what was moved to it. So the cost follows the frees, not replays times addresses. */
#pragma once

#include "model/code/place.h"
#include "model/code/symbols.h"
#include "model/memory/blocks.h"
#include "recording.h"

/* The worst comes last. */
enum staleness { STALE_FREED, STALE_REUSED, STALE_UNMAPPED };

/* Whether NCCL holds the pages behind a collective's buffer. Unasked, it does for some algorithms and sizes. */
enum registration { NOT_REGISTERED, MAY_BE_REGISTERED, REGISTERED };

/* How one address went stale. */
struct address_history {
    const struct recording *recording;
    const struct kernel *kernel; /* NULL for other nodes */
    const char *what;            /* the kernel's name, "copy", or the collective */
    const char *operand;         /* of a library call, which `what` then is; or NULL */
    int argument;                /* counted from 1; 0 if it is no kernel's */
    enum trust trust;
    enum registration registration;
    bool collective, pinned, remapped, may_not_run;
    uint64_t address, size;
    const struct tensor_name *name, *owners_name; /* NULL if no walk reached it */
    uint64_t serial;
    struct site allocated, captured, freed, unmapped, owner, replayed;
    uint64_t step, position; /* of the first replay that used it stale */
};

/* All that went stale in one way through one line. */
struct stale_use {
    uint64_t key;
    enum staleness staleness;
    struct address_history history; /* of the first */
    uint64_t addresses;
    UT_hash_handle hh;
};

struct address_checks {
    struct stale_use *stale;
    bool nccl_registers_buffers;
    bool by_node; /* from the first pass: the program changes single nodes, so they cannot share addresses */
};

/* What the calls of a replay or a free have in common. */
struct event {
    struct site site;
    uint64_t step, position;
};

/* `history` says what holds the address. The rest comes from `input`, whose block may have been freed already. */
void addresses_add(struct recording *recording, const struct input *input, struct address_history history,
                   struct blocks *blocks);
/* Drops the addresses of one node, or with ALL_NODES all of them. */
enum { ALL_NODES = -1 };
void addresses_drop(struct recording *recording, int64_t node);
/* The addresses of a disabled node wait unchecked until it is enabled again. */
void addresses_enable(struct recording *recording, uint32_t node, bool is_enabled);

/* A live executable that is known to write the block, or NULL. */
const struct recording *addresses_writer_of(const struct block *tensor);
/* The first of the live executables that hold it at all, or NULL. */
const struct recording *addresses_user_of(const struct block *tensor);

void addresses_note_free(struct block *tensor, struct site site);
void addresses_note_unmap(struct segment *segment, struct site site);
void addresses_check(struct address_checks *checks, struct recording *recording, struct blocks *blocks,
                     const struct symbols *symbols, struct event replay);
