/* The NCCL calls that one rank issued towards one set of peers, in order, with replays expanded.
 *
 * A replay is one token, however many calls it captured. Each token is guessed to be the one that followed its
 * predecessor last time, and only wrong guesses are stored, so a loop costs next to nothing. */
#pragma once

#include "model/graphs/captured_addresses.h"

/* What one line of the program issues, less its count. */
struct call {
    const char *name;
    uint64_t type, operation, root;
    struct site site;
    bool captured;
    uint64_t signature;    /* of what the peers' calls must agree in */
    uint64_t times, bytes; /* in all */
};

struct issue {
    uint64_t call, count;
};

/* What one replay issues. */
struct call_list {
    VECTOR(struct issue) issues;
    uint64_t signature, times;
};

/* An even id is twice a call's index. An odd one is twice a list's, plus one; or UNKNOWN_CALLS, with their number. */
#define UNKNOWN_CALLS UINT32_MAX
struct token {
    uint64_t id, count;
};

struct guesser {
    struct token *guesses, last;
    uint64_t right; /* guesses since the last wrong one */
};

struct sequence {
    VECTOR(struct call) calls;
    VECTOR(struct call_list) call_lists;
    VECTOR(uint8_t) code;
    uint64_t length, hash; /* equal hashes mean equal calls; different ones prove nothing */
    bool is_plain;         /* it has few different tokens, so needs few guesses */
    struct guesser writer;
};

uint64_t issue_signature(const struct sequence *sequence, struct issue issue);
uint64_t issue_bytes(const struct sequence *sequence, struct issue issue);
void sequence_add_call(struct sequence *sequence, struct issue issue);
void sequence_add_call_list(struct sequence *sequence, uint64_t index);
/* Stands for calls that were dropped from the trace. They agree with any. */
void sequence_add_unknown(struct sequence *sequence, uint64_t count);
/* Nothing can be read before this, or added after. */
void sequence_finish(struct sequence *sequence);

/* For one that came from a file: whether its indexes point at something, and its length is within reason. */
bool sequence_is_sound(const struct sequence *sequence);

struct sequence_reader {
    const struct sequence *sequence;
    struct guesser guesser;
    size_t offset;
    uint64_t in_call_list;
    const struct call_list *call_list;
    bool owes_token;
};

struct sequence_reader sequence_open(const struct sequence *sequence);
/* False at the end, and at calls that are unknown. */
bool sequence_next(struct sequence_reader *reader, struct issue *issue);
/* How many unknown calls come next. */
uint64_t sequence_unknown_ahead(struct sequence_reader *reader);
void sequence_skip(struct sequence_reader *reader, uint64_t count);
void sequence_close(struct sequence_reader *reader);

/* The next `length` calls repeat with this period. Both are 0 if that is not known. A loop of a week is a few bytes,
 * so what walks a sequence must leap over these. Finding one costs about as much as STEPS_BETWEEN_LEAPS / 2 calls. */
struct repetition {
    uint64_t period, length;
};

enum { STEPS_BETWEEN_LEAPS = 1024 };

struct repetition sequence_repetition(struct sequence_reader *reader);

/* False if there is no such call. */
bool sequence_at(const struct sequence *sequence, uint64_t index, struct issue *issue);
/* The index of the first call below `limit` that both have and that differs, or else `limit`. */
uint64_t first_difference(const struct sequence *a, const struct sequence *b, uint64_t limit);
