/* What went wrong around captures, and on the device. */
#pragma once

#include "captured_addresses.h"

enum capture_error {
    ERROR_UNSUPPORTED = 900,
    ERROR_INVALIDATED,
    ERROR_MERGE,
    ERROR_UNMATCHED,
    ERROR_UNJOINED,
    ERROR_ISOLATION,
    ERROR_IMPLICIT,
    ERROR_CAPTURED_EVENT,
    ERROR_WRONG_THREAD,
};

struct failed_call {
    const char *call; /* NULL: there was none */
    uint64_t result, thread;
    struct site site;
    bool in_collection; /* of Python's garbage collector */
};

struct broken_capture {
    struct site began;
    struct site fork, forked_work; /* of a stream that was not joined back; or else of the last that was forked */
    struct site stray_work;        /* the latest before the first failure */
    bool fork_is_known;
    uint64_t thread, step;
    bool ended;
    struct failed_call first; /* ERROR_INVALIDATED here means that the true first went unseen */
};

struct stray_work {
    struct site site, capture;
    const char *what; /* a kernel's name, "copy" or "memset"; NULL for a capture that came out empty */
    uint64_t capture_id;
};

struct pageable_copy {
    struct site site;
    uint64_t bytes;
    bool is_source;
};

struct fault {
    struct failed_call call;
    const char *description, *log;
    uint64_t position, step;
    string_list recent_kernels;
    VECTOR(const struct recording *) unfinished; /* launched since their stream was last known to be done */
};

struct failures {
    VECTOR(struct broken_capture) broken_captures;
    VECTOR(struct stray_work) stray_work;
    VECTOR(struct pageable_copy) pageable_copies;
    struct site latest_capture;
    struct fault fault;
};
