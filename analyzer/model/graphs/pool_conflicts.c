#include "pool_conflicts.h"

enum { MOST_PAIRS = 1 << 16, REPLAYS_UNDER_WAY = 32 };

/* What one graph's writes mean for another. */
struct pair {
    uint64_t key;
    bool is_known, hits_writes, hits_imports;
    UT_hash_handle hh;
};

static struct pair pair_of(struct replay_log *log, const struct recording *writer, const struct recording *other)
{
    uint64_t key = mix(mix(0, writer->id), other->id);
    struct pair unkept = {0}, *pair = HASH_COUNT(log->pairs) < MOST_PAIRS ? TABLE_ENSURE(log->pairs, key)
                                                                          : TABLE_FIND(log->pairs, key) ?: &unkept;
    const struct pool_use *use = other->pool_use;
    for (size_t i = 0; !pair->is_known && !pair->hits_writes && i < use->writes.count; i++)
        pair->hits_writes = pool_use_writes(writer->pool_use, use->writes.items[i].start,
                                            use->writes.items[i].end - use->writes.items[i].start);
    for (size_t i = 0; !pair->is_known && !pair->hits_imports && i < use->imports.count; i++)
        pair->hits_imports =
            pool_use_writes(writer->pool_use, use->imports.items[i].block->address, use->imports.items[i].block->size);
    pair->is_known = true;
    return *pair;
}

static void count(struct pool_conflicts *conflicts, enum conflict_kind kind, struct pool_conflict conflict)
{
    struct pool_conflict *known = &conflicts->found[kind];
    conflict.times = ++known->times;
    if (known->times == 1 || conflict.is_proved > known->is_proved)
        *known = conflict;
}

static const struct replay *replay_of(const struct replay_log *log, uint64_t turn)
{
    return &log->ring[turn % REPLAYS_REMEMBERED];
}

/* The turns that can be looked at are those after this one. */
static uint64_t horizon(const struct pool_conflicts *conflicts, const struct replay_log *log, uint64_t most)
{
    return MAX(log->first_turn, conflicts->turns - MIN(conflicts->turns, most));
}

/* Whether a replay in that turn overwrote the output, which nothing has written since. */
static bool spoils(const struct replay_log *log, uint64_t turn, const struct pool_block *block)
{
    uint64_t made = block->maker->pool_use ? block->maker->pool_use->turn : 0;
    return made && turn > MAX(made, block->filled_turn) && !block->has_other_writer &&
           pool_use_writes(replay_of(log, turn)->recording->pool_use, block->address, block->size);
}

/* In the order of their captures, the allocator has kept them apart. */
static bool follows_its_makers(const struct replay_log *log, const struct pool_use *use)
{
    FOR_EACH(maker, &use->makers) {
        if ((*maker)->pool_use->turn < log->in_order_since)
            return false;
    }
    return true;
}

/* A kernel outside graphs may have filled a block again, unless the program had let go of it. */
static void check_imports(struct pool_conflicts *conflicts, struct replay_log *log, struct replay replay)
{
    const struct pool_use *use = replay.recording->pool_use;
    uint64_t oldest = MAX(horizon(conflicts, log, REPLAYS_REMEMBERED) + 1, use->turn);
    for (uint64_t turn = conflicts->turns; turn >= oldest; turn--) {
        const struct replay *other = replay_of(log, turn);
        bool may_spoil = pair_of(log, other->recording, replay.recording).hits_imports;
        for (size_t i = 0; may_spoil && i < use->imports.count; i++) {
            const struct import *import = &use->imports.items[i];
            if (spoils(log, turn, import->block))
                return count(conflicts, CONFLICT_OUT_OF_ORDER,
                             (struct pool_conflict){0,
                                                    import->is_last_use || other->eager_kernels == replay.eager_kernels,
                                                    *other, replay, import->block});
        }
    }
}

static bool has_known_order(const struct replay *replay)
{
    return replay->launch.stream->is_independent && !replay->recording->body->orders_itself;
}

static void check_streams(struct pool_conflicts *conflicts, struct replay_log *log, const struct stream_order *order,
                          struct replay replay)
{
    for (uint64_t turn = conflicts->turns; turn > horizon(conflicts, log, REPLAYS_UNDER_WAY); turn--) {
        const struct replay *other = replay_of(log, turn);
        if (order_comes_before(order, other->launch, replay.launch.stream) || !has_known_order(other) ||
            other->recording->launches_before_destroy != NEVER_DESTROYED)
            continue;
        struct pair pair = pair_of(log, other->recording, replay.recording);
        if (pair.hits_writes || pair.hits_imports || pair_of(log, replay.recording, other->recording).hits_imports)
            return count(conflicts, CONFLICT_AT_ONCE, (struct pool_conflict){0, true, replay, *other, NULL});
    }
}

/* NULL unless `writer` leaves nothing of what the graph gave. */
static const struct pool_block *lost_output(const struct pool_use *use, const struct pool_use *writer)
{
    const struct pool_block *lost = NULL;
    for (size_t i = 0; !use->writes_elsewhere && i < use->outputs.count; i++) {
        const struct pool_block *output = use->outputs.items[i];
        if (output->is_imported || (!output->freed && !pool_use_writes(writer, output->address, output->size)))
            return NULL;
        lost = output->freed ? lost : output;
    }
    return lost;
}

static void check_previous(struct replay_log *log, uint64_t turn, struct replay replay)
{
    const struct replay *previous = replay_of(log, turn);
    if (log->loss.needing.recording == replay.recording)
        log->loss.block = NULL;
    if (previous->recording == replay.recording || previous->eager_kernels != replay.eager_kernels ||
        log->copied_turn == turn)
        return;
    const struct pool_block *lost = lost_output(previous->recording->pool_use, replay.recording->pool_use);
    if (lost)
        log->loss = (struct pool_conflict){0, false, replay, *previous, lost};
}

void conflicts_note_kernels(struct pool_conflicts *conflicts, struct replay_log *log)
{
    if (log->loss.block)
        count(conflicts, CONFLICT_LOST, log->loss);
    log->loss.block = NULL;
}

void conflicts_note_replay(struct pool_conflicts *conflicts, struct replay_log *log, struct stream_order *order,
                           struct replay replay)
{
    struct pool_use *use = replay.recording->pool_use;
    uint64_t turn = conflicts->turns;
    log->ring = log->ring ?: keep(REPLAYS_REMEMBERED * sizeof *log->ring);
    /* CUDA runs the launches of one executable in their order. */
    if (use->turn && use->latest_stream != replay.launch.stream)
        order_wait_for_stream(order, use->latest_stream, replay.launch.stream);
    if (turn > log->first_turn) {
        const struct replay *previous = replay_of(log, turn);
        if (previous->recording->id >= replay.recording->id)
            log->in_order_since = turn + 1;
        if (previous->launch.stream != replay.launch.stream)
            log->streams_changed_turn = turn;
        if (!follows_its_makers(log, use))
            check_imports(conflicts, log, replay);
        if (log->streams_changed_turn > horizon(conflicts, log, REPLAYS_UNDER_WAY) && !order->is_incomplete &&
            has_known_order(&replay))
            check_streams(conflicts, log, order, replay);
        check_previous(log, turn, replay);
    }
    use->turn = ++conflicts->turns;
    use->latest_stream = replay.launch.stream;
    log->ring[use->turn % REPLAYS_REMEMBERED] = replay;
}

void conflicts_note_copy(struct pool_conflicts *conflicts, struct replay_log *log, struct pool_block *block,
                         bool is_source, struct replay copy)
{
    log->copied_turn = conflicts->turns;
    uint64_t checked = MAX(horizon(conflicts, log, REPLAYS_REMEMBERED), block->maker->pool_use->turn);
    for (uint64_t turn = conflicts->turns; is_source && turn > MAX(checked, block->filled_turn); turn--) {
        const struct replay *other = replay_of(log, turn);
        if (spoils(log, turn, block)) {
            count(conflicts, CONFLICT_READ_LATE,
                  (struct pool_conflict){0, other->eager_kernels == copy.eager_kernels, *other, copy, block});
            break;
        }
    }
    block->filled_turn = conflicts->turns;
}

void conflicts_note_gap(const struct pool_conflicts *conflicts, struct replay_log *log)
{
    log->first_turn = conflicts->turns;
    log->loss.block = NULL;
}

void replay_log_release(struct replay_log *log)
{
    HASH_CLEAR(hh, log->pairs);
}
