#include "churn.h"

static RARE struct origin *add_origin(struct churn *churn, uint32_t stack)
{
    EXTEND(&churn->by_stack, stack + 1);
    struct origin *origin = keep(sizeof *origin);
    *origin = (struct origin){.stack = stack, .smallest = UINT64_MAX, .fewest = UINT64_MAX};
    return churn->by_stack.items[stack] = origin;
}

static NOT_INLINED void begin_watching(struct churn *churn, struct origin *origin)
{
    origin->watched = true;
    PUSH(&churn->watched, origin);
}

struct origin *churn_note_allocation(struct churn *churn, const struct block *block)
{
    struct origin *origin = block->stack < churn->by_stack.count ? churn->by_stack.items[block->stack] : NULL;
    origin = origin ? origin : add_origin(churn, block->stack);
    if (UNLIKELY(!origin->watched))
        begin_watching(churn, origin);
    origin->context = block->context;
    origin->smallest = MIN(origin->smallest, block->size);
    origin->largest = MAX(origin->largest, block->size);
    origin->latest_addresses[block->size > ALLOCATOR_SLACK] = block->key;
    origin->alive++;
    origin->alive_bytes += block->size;
    origin->now.count++;
    origin->now.predecessors += mix(0, churn->previous_stack);
    size_sum_add(&origin->now.sizes, block->size);
    churn->previous_stack = block->stack;
    return origin;
}

void churn_note_free(struct churn *churn, const struct block *block, uint64_t step, uint32_t freed_by)
{
    struct origin *origin = block->origin;
    if (UNLIKELY(!origin->watched))
        begin_watching(churn, origin);
    origin->alive--;
    origin->alive_bytes -= block->size;
    origin->now.lifetimes += mix(0, (step - block->step) << 32 ^ freed_by);
}

/* CHANGE_KINDS if nothing changed. */
static enum change change_in(const struct origin *origin)
{
    const struct step_pattern *now = &origin->now, *before = &origin->before;
    if (origin->alive > origin->most_alive)
        return CHANGE_GROWTH;
    if (now->count != before->count)
        return CHANGE_COUNT;
    if (size_sums_differ(now->sizes, before->sizes))
        return CHANGE_SIZE;
    if (now->lifetimes != before->lifetimes)
        return CHANGE_LIFETIME;
    if (now->sizes.large_bytes != before->sizes.large_bytes)
        return CHANGE_PADDING;
    return now->predecessors != before->predecessors ? CHANGE_ORDER : CHANGE_KINDS;
}

static void note_change(struct origin *origin, enum change change)
{
    origin->fewest = MIN(origin->fewest, origin->now.count);
    origin->most = MAX(origin->most, origin->now.count);
    if (change == CHANGE_KINDS)
        return;
    origin->changes[change].steps++;
    origin->changes[change].recent |= 1;
    if (change == CHANGE_GROWTH)
        origin->grown_bytes += origin->alive_bytes - MIN(origin->alive_bytes, origin->bytes_at_most_alive);
}

/* Returns whether a recording could still follow one of its changes. */
static bool tally(struct origin *origin, bool recorded, struct blocks *blocks)
{
    bool pending = false, followed = false;
    for (struct change_tally *change = origin->changes; change < origin->changes + CHANGE_KINDS; change++) {
        if (recorded && change->recent) {
            change->steps_before_recording += __builtin_popcount(change->recent);
            change->recent = 0;
            followed = true;
        }
        change->recent = change->recent << 1 & ((1 << STEPS_FROM_CHANGE_TO_RECORDING) - 1);
        pending |= change->recent;
    }
    for (size_t i = 0; followed && i < COUNT_OF(origin->latest_addresses); i++) {
        const struct segment *segment = blocks_segment_at(blocks, origin->latest_addresses[i]);
        origin->near_moved_inputs |= segment && segment->held_moved_input;
    }
    return pending;
}

void churn_end_step(struct churn *churn, uint64_t step, bool recorded, struct blocks *blocks)
{
    size_t still_watched = 0;
    FOR_EACH(entry, &churn->watched) {
        struct origin *origin = *entry;
        if (step >= FIRST_COMPARABLE_STEP)
            note_change(origin, change_in(origin));
        origin->watched = tally(origin, recorded, blocks) || origin->now.count || origin->now.lifetimes;
        if (origin->alive >= origin->most_alive) {
            origin->most_alive = origin->alive;
            origin->bytes_at_most_alive = origin->alive_bytes;
        }
        origin->before = origin->now;
        origin->now = (struct step_pattern){0};
        if (origin->watched)
            churn->watched.items[still_watched++] = origin;
    }
    churn->watched.count = still_watched;
}
