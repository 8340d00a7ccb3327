/* The parts of a run: start-up, training, an evaluation, one test. A function on the stack names a phase where it can,
 * and otherwise the loop that makes the steps does. A phase that comes again is the same one. */
#pragma once

#include "steps.h"
#include "support/table.h"

struct phase {
    uint64_t key;
    enum phase_kind kind;
    const char *function; /* or the test's name; "" if there is none */
    uint32_t loop;        /* for PHASE_LOOP: a frame in it */
    uint64_t times, microseconds, first_step, last_step;
    UT_hash_handle hh;
};

struct phase_span {
    const struct phase *phase;
    uint64_t began, ended;
};

struct phases {
    struct phase *all; /* in the order in which they began */
    struct phase *current;
    VECTOR(struct phase_span) spans; /* the first few thousand */
    uint64_t since, sign;
    const char *test; /* pytest's name for the test of the latest capture, or NULL */
    size_t loops;
};

const char *phase_kind_name(enum phase_kind kind);
void phases_enter(struct phases *phases, const struct symbols *symbols, const struct steps *steps,
                  const struct frame *stack, uint64_t time);
/* A server had nothing to do from then on. */
void phases_note_idle(struct phases *phases, uint64_t step, uint64_t since);
void phases_note_test(struct phases *phases, const char *name);
void phases_finish(struct phases *phases, uint64_t time);

/* For each piece of work that has a line of the program's. */
static inline void phases_follow(struct phases *phases, const struct symbols *symbols, const struct steps *steps,
                                 const struct frame *stack, uint64_t time)
{
    uint64_t sign = stack->phase_frame ?: (uint64_t)(2 * steps->loop + steps->evaluates + 1) << 32;
    if (UNLIKELY(sign != phases->sign)) {
        phases_enter(phases, symbols, steps, stack, time);
        phases->sign = sign;
    }
    phases->current->last_step = steps->step;
}
