/* The program's NVTX ranges: which are open, the labels that they give, and which of them begin steps. */
#pragma once

#include "model/code/symbols.h"

struct open_range {
    uint64_t id, thread;
    const char *domain;
    char *name;
};

struct ranges {
    VECTOR(struct open_range) open; /* oldest first */
    uint64_t thread, epoch;
    struct label *labels;
    char *last_mark;
    /* The last answer of ranges_general_label, while the ranges stay as they are. */
    const char *cached_label;
    uint64_t cached_thread;
};

/* A range or a mark, as it begins. The name is valid until the next record. */
struct range_event {
    const char *domain, *name; /* NULL for other records */
    bool begins_step;
};

/* From now on, ranges and marks that match begin steps. It is NAME or DOMAIN:NAME, with wildcards; or NULL. */
void choose_step_range(const char *pattern);
const char *step_range(void);

/* Takes every record. */
struct range_event ranges_read(struct ranges *ranges, const struct symbols *symbols, const struct record *record);
void ranges_release(struct ranges *ranges);

/* The thread's open ranges, as "train > step 12 > NCCL:ncclAllReduce". NULL if it has none. */
const char *ranges_label(const struct ranges *ranges, uint64_t thread);
/* The same with # for each number, so that all the steps share a label. Equal labels are one pointer. */
const char *ranges_general_label(struct ranges *ranges, uint64_t thread);
/* "NCCL:ncclAllReduce", or the name alone in the default domain. */
const char *range_title(const char *domain, const char *name);
