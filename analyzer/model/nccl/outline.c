#include "outline.h"

/* The longest block that is looked for. The window holds it twice. */
enum { LONGEST_BLOCK = 4096, WINDOW = 2 * LONGEST_BLOCK };

struct window {
    struct sequence_reader reader;
    struct issue issues[WINDOW];
    uint64_t begin, end;
};

/* NULL past the end of the sequence. */
static const struct issue *peek(struct window *window, uint64_t offset)
{
    while (window->end <= window->begin + offset &&
           sequence_next(&window->reader, &window->issues[window->end % WINDOW]))
        window->end++;
    return window->begin + offset < window->end ? &window->issues[(window->begin + offset) % WINDOW] : NULL;
}

static bool same(const struct issue *a, const struct issue *b)
{
    return a && b && a->call == b->call && a->count == b->count;
}

/* The length of block whose repeats cover most of the window, or 0 if none repeats. */
static uint64_t best_period(struct window *window)
{
    uint64_t best = 0, most_covered = 0;
    for (uint64_t period = 1;
         period <= LONGEST_BLOCK && most_covered + period <= WINDOW && peek(window, 2 * period - 1); period++) {
        uint64_t at = period;
        while (at < WINDOW && same(peek(window, at), peek(window, at - period)))
            at++;
        uint64_t covered = at / period * period;
        if (covered > period && covered > most_covered + best) {
            best = period;
            most_covered = covered;
        }
    }
    return best;
}

static bool comes_next(struct window *window, const struct call_block *call_block)
{
    for (size_t i = 0; i < call_block->issues.count; i++)
        if (!same(peek(window, i), &call_block->issues.items[i]))
            return false;
    return true;
}

/* What repeats by itself, and follows the block for as long as both periods together, follows it to its end. */
static void pass_repeats(struct window *window, struct call_block *call_block)
{
    uint64_t period = MAX(call_block->issues.count, 1), proven_at = 0, end = 0;
    for (uint64_t turns = 1; comes_next(window, call_block); turns++) {
        if (turns % (STEPS_BETWEEN_LEAPS / period + 1) == 0 && window->begin >= end) {
            struct repetition repetition = sequence_repetition(&window->reader);
            proven_at = window->end + period + repetition.period;
            end = window->end + repetition.length;
        }
        uint64_t times =
            window->begin >= proven_at && window->begin + period < end ? (end - window->begin) / period : 1;
        call_block->times += times;
        window->begin += times * period;
        if (window->begin > window->end) {
            sequence_skip(&window->reader, window->begin - window->end);
            window->end = window->begin;
        }
    }
}

outline outline_of(const struct sequence *sequence, uint64_t first, size_t most)
{
    outline call_blocks = {0};
    struct window *window = calloc(1, sizeof *window);
    if (!window)
        fatal("out of memory");
    window->reader = sequence_open(sequence);
    sequence_skip(&window->reader, first);
    for (uint64_t unknown = 0;
         call_blocks.count < most && (peek(window, 0) || (unknown = sequence_unknown_ahead(&window->reader)));
         unknown = 0) {
        struct call_block call_block = {.first = first + window->begin, .unknown = unknown};
        if (unknown) {
            sequence_skip(&window->reader, unknown);
            window->end = window->begin += unknown;
            PUSH(&call_blocks, call_block);
            continue;
        }
        for (uint64_t i = 0, period = best_period(window) ?: 1; i < period; i++)
            PUSH(&call_block.issues, *peek(window, i));
        pass_repeats(window, &call_block);
        PUSH(&call_blocks, call_block);
    }
    sequence_close(&window->reader);
    free(window);
    return call_blocks;
}

void release_outline(outline *call_blocks)
{
    FOR_EACH(call_block, call_blocks) {
        RELEASE(&call_block->issues);
    }
    RELEASE(call_blocks);
}

void add_traffic(traffic_list *traffic, const struct member *member)
{
    FOR_EACH(lane, &member->lanes) {
        FOR_EACH(call, &(*lane)->sequence.calls) {
            size_t at = 0;
            while (at < traffic->count && strcmp(traffic->items[at].call, call->name) != 0)
                at++;
            if (!call->times)
                continue;
            EXTEND(traffic, at + 1);
            struct traffic *kind = &traffic->items[at];
            *kind = (struct traffic){call->name, kind->times + call->times,
                                     kind->replayed + (call->captured ? call->times : 0), kind->bytes + call->bytes};
        }
    }
}
