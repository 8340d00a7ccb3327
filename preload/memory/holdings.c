#include "holdings.h"

#include "thresholds.h"
#include "trace/digest.h"

#include <stdlib.h>

/* The largest changes are written, and the rest wait for a later epoch. */
enum { MOST_CHANGES = 48, MOST_CEASED = 8 };

struct tally {
    struct record_held_by_stack held;
    uint64_t highest, written;
    uint32_t on_other_device; /* the next tally of this stack, plus one */
    uint32_t uses;
    uint64_t last_use, longest_pause;
    bool launches_graphs, is_new;
};

static LIST_OF(struct tally) tallies;
static LIST_OF(uint32_t) by_stack; /* a tally, plus one */

static __attribute__((noinline)) struct tally *find_tally(uint32_t stack, uint32_t device)
{
    while (by_stack.count <= stack)
        if (!LIST_APPEND(&by_stack, 0))
            return NULL;
    if (!LIST_RESERVE(&tallies, tallies.count + 1))
        return NULL;
    uint32_t *link = &by_stack.items[stack];
    while (*link && tallies.items[*link - 1].held.device != device)
        link = &tallies.items[*link - 1].on_other_device;
    if (!*link) {
        tallies.items[tallies.count++] = (struct tally){.held = {.stack = stack, .device = device}, .is_new = true};
        *link = tallies.count;
    }
    return &tallies.items[*link - 1];
}

static inline struct tally *first_tally(uint32_t stack)
{
    return stack < by_stack.count && by_stack.items[stack] ? &tallies.items[by_stack.items[stack] - 1] : NULL;
}

static inline struct tally *tally_of(uint32_t stack, uint32_t device)
{
    struct tally *first = first_tally(stack);
    return LIKELY(first && first->held.device == device) ? first : find_tally(stack, device);
}

static void start_from_here(struct tally *tally)
{
    tally->held.least = tally->highest = tally->held.bytes;
    tally->held.rises = tally->held.first_rise = tally->held.last_rise = 0;
}

void holdings_begin_count(void)
{
    for (size_t i = 0; i < tallies.count; i++)
        tallies.items[i].held.bytes = tallies.items[i].is_new = 0;
}

void holdings_count(uint32_t stack, uint32_t device, uint64_t bytes)
{
    struct tally *tally = holdings_are_kept() ? tally_of(stack, device) : NULL;
    if (tally)
        tally->held.bytes += bytes;
}

/* What was alive as the head closed is known to a reader already. */
void holdings_end_count(void)
{
    for (struct tally *tally = tallies.items; tally && tally < tallies.items + tallies.count; tally++) {
        if (tally->is_new) {
            start_from_here(tally);
            tally->written = tally->held.bytes;
        }
    }
}

void holdings_change(uint32_t stack, uint32_t device, int64_t bytes)
{
    struct tally *tally = tally_of(stack, device);
    if (!tally)
        return;
    struct record_held_by_stack *held = &tally->held;
    held->bytes = bytes < 0 && (uint64_t)-bytes > held->bytes ? 0 : held->bytes + bytes;
    if (held->bytes <= held->least) {
        start_from_here(tally);
    } else if (held->bytes > tally->highest) {
        tally->highest = held->bytes;
        held->last_rise = recorder_work_clock();
        held->first_rise = held->rises++ ? held->first_rise : held->last_rise;
    }
}

void holdings_note_work(uint32_t stack, bool launches_graph)
{
    struct tally *tally = first_tally(stack) ?: find_tally(stack, 0);
    uint64_t now = recorder_work_clock();
    if (!tally)
        return;
    if (tally->last_use && now - tally->last_use > tally->longest_pause)
        tally->longest_pause = now - tally->last_use;
    tally->last_use = now;
    tally->uses += tally->uses < TURNS_OF_A_LOOP;
    tally->launches_graphs = launches_graph;
}

struct choice {
    struct tally *tally;
    uint64_t weight;
};

/* Keeps the list in order, heaviest first. */
static void consider(struct choice chosen[], int room, struct choice choice)
{
    for (int at = room - 1; at >= 0 && choice.weight > chosen[at].weight; at--) {
        if (at + 1 < room)
            chosen[at + 1] = chosen[at];
        chosen[at] = choice;
    }
}

static bool has_ceased(const struct tally *tally)
{
    return tally->uses == TURNS_OF_A_LOOP &&
           100 * (recorder_work_clock() - tally->last_use) > STOPPED_QUIET_PERCENT * tally->longest_pause;
}

void holdings_write(void)
{
    struct choice changes[MOST_CHANGES] = {0}, ceased[MOST_CEASED] = {0};
    if (!digest_begin_holdings())
        return;
    for (struct tally *tally = tallies.items; tally && tally < tallies.items + tallies.count; tally++) {
        consider(changes, MOST_CHANGES, (struct choice){tally, llabs((long long)(tally->held.bytes - tally->written))});
        if (!has_ceased(tally))
            continue;
        consider(ceased, MOST_CEASED, (struct choice){tally, (uint64_t)tally->launches_graphs << 63 | tally->last_use});
        tally->uses = 0;
    }
    struct record_holdings_end end = {0};
    for (; end.count < MOST_CHANGES && changes[end.count].tally; end.count++) {
        struct tally *tally = changes[end.count].tally;
        digest_keep(TAG_held_by_stack, &tally->held);
        tally->written = tally->held.bytes;
        start_from_here(tally);
    }
    for (const struct choice *choice = ceased; choice < ceased + MOST_CEASED && choice->tally; choice++)
        digest_keep(TAG_stack_ceased, &(struct record_stack_ceased){choice->tally->held.stack, choice->tally->last_use,
                                                                    choice->tally->launches_graphs});
    digest_keep(TAG_holdings_end, &end);
}
