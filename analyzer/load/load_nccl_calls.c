/* Follows NCCL's calls into sequences: at once, at the end of their group, or at each replay of their graph. */
#include "nccl_loader.h"

#include "model/nccl/nccl_names.h"
#include "thresholds.h"

enum { TURNS_KEPT = 32, FIRST_CUSTOM_OPERATION = 5 };

static struct nccl_thread *this_thread(struct loader *loader)
{
    return TABLE_ENSURE(loader->nccl->threads, loader->thread);
}

static struct nccl_lane *lane_for(struct member *member, uint64_t kind, uint64_t peer)
{
    size_t at = lane_position(member, kind, peer);
    if (at < member->lanes.count && member->lanes.items[at]->kind == kind && member->lanes.items[at]->peer == peer)
        return member->lanes.items[at];
    struct nccl_lane *lane = keep(sizeof *lane);
    *lane = (struct nccl_lane){kind, peer, .sequence.is_plain = kind != LANE_COLLECTIVES};
    PUSH(&member->lanes, lane);
    memmove(member->lanes.items + at + 1, member->lanes.items + at, (member->lanes.count - 1 - at) * sizeof lane);
    return member->lanes.items[at] = lane;
}

/* A send must agree with a receive, and each rank has a number of its own for a reduction that it created. */
static uint64_t signature_of(const struct nccl_lane *lane, const struct call *call)
{
    uint64_t name = is_pairwise(lane->kind) ? 0 : hash_string(call->name);
    return mix(mix(mix(name, call->type), MIN(call->operation, FIRST_CUSTOM_OPERATION)), call->root);
}

static uint64_t call_index(struct loader *loader, struct nccl_lane *lane, struct call call)
{
    uint64_t key = mix(mix(mix(0, (uintptr_t)lane), (uintptr_t)call.name), call.type << 1 | call.captured);
    key = mix(mix(key, call.operation << 32 ^ call.root), (uint64_t)call.site.stack << 32 | call.site.context);
    uint64_t *index = index_for(&loader->nccl->calls, key);
    if (!*index) {
        call.signature = signature_of(lane, &call);
        PUSH(&lane->sequence.calls, call);
        *index = lane->sequence.calls.count;
    }
    return *index - 1;
}

static void note_pause(struct loader *loader)
{
    struct nccl_reading *reading = loader->nccl;
    uint64_t number = ++reading->issued;
    if (!(number & (number - 1))) {
        reading->pauses[0] = reading->pauses[1];
        reading->pauses[1] = 0;
    }
    if (number > NCCL_WARM_UP_CALLS)
        reading->pauses[1] = MAX(reading->pauses[1], loader->time - MIN(loader->time, reading->last_issue_time));
    reading->last_issue_time = loader->time;
    reading->issued_since_wait = true;
}

static void note_turn(struct nccl *nccl, const struct planned *planned)
{
    if (planned->lane->kind != LANE_COLLECTIVES ||
        (nccl->latest_turns.count && LAST(&nccl->latest_turns).member == planned->member))
        return;
    if (nccl->latest_turns.count == 2 * TURNS_KEPT) {
        memcpy(nccl->latest_turns.items, nccl->latest_turns.items + TURNS_KEPT, TURNS_KEPT * sizeof(struct turn));
        nccl->latest_turns.count = TURNS_KEPT;
    }
    PUSH(&nccl->latest_turns, (struct turn){planned->member, planned->lane->sequence.length});
}

static void commit(struct loader *loader, const struct planned *planned)
{
    if (loader->process->nccl.blind_since)
        return;
    note_turn(&loader->process->nccl, planned);
    sequence_add_call(&planned->lane->sequence, planned->issue);
}

void load_nccl_commit_latest(struct loader *loader)
{
    if (loader->nccl->latest.lane)
        commit(loader, &loader->nccl->latest);
    loader->nccl->latest.lane = NULL;
}

uint64_t load_nccl_collectives_so_far(const struct loader *loader, size_t member)
{
    const struct nccl *nccl = &loader->process->nccl;
    const struct nccl_lane *lane =
        member < nccl->members.count ? find_lane(nccl->members.items[member], LANE_COLLECTIVES, 0) : NULL;
    return lane ? lane->sequence.length + (loader->nccl->latest.lane == lane) : 0;
}

void load_nccl_set_up_call(struct loader *loader, uint64_t member, const char *name, struct site site)
{
    struct nccl_lane *lane = lane_for(loader->process->nccl.members.items[member - 1], LANE_SET_UP, 0);
    uint64_t call = call_index(loader, lane, (struct call){.name = name, .site = site});
    commit(loader, &(struct planned){member - 1, lane, {call, 0}});
}

/* ---- Captures */

static uint64_t count_mappings(struct blocks *blocks, uint64_t address, uint64_t bytes)
{
    uint64_t count = 0;
    for (uint64_t at = address; at - address < bytes; count++) {
        const struct segment *segment = blocks_segment_at(blocks, at);
        if (!segment || !segment->is_mapping || segment->block.key + segment->block.size <= at)
            break;
        at = segment->block.key + segment->block.size;
    }
    return count;
}

static void check_buffer(struct loader *loader, struct script *script, const struct call *call, uint64_t address,
                         uint64_t bytes)
{
    uint64_t mappings = count_mappings(&loader->blocks, address, bytes);
    if (mappings < 2)
        return;
    struct nccl *nccl = &loader->process->nccl;
    uint64_t *index = index_for(&loader->nccl->split_buffers, (uint64_t)call->site.stack << 32 | call->site.context);
    if (!*index)
        EXTEND(&nccl->split_buffers, *index = nccl->split_buffers.count + 1);
    struct split_buffer *split = &nccl->split_buffers.items[*index - 1];
    if (bytes > split->bytes) {
        const struct block *block = blocks_tensor_around(&loader->blocks, address, address)
                                        ?: &blocks_segment_at(&loader->blocks, address)->block;
        *split = (struct split_buffer){*call, {block->stack, block->context}, bytes, mappings, split->recordings};
    }
    PUSH(&script->split_buffers, *index - 1);
}

static void capture_call(struct loader *loader, const struct record_collective *record, struct planned planned)
{
    struct script *script = TABLE_ENSURE(loader->nccl->captures, record->capture);
    const struct member *member = loader->process->nccl.members.items[planned.member];
    const struct call *call = &planned.lane->sequence.calls.items[planned.issue.call];
    uint64_t lengths[2];
    PUSH(&script->plan, planned);
    if (member->size < 2)
        return;
    buffer_lengths(call, member, lengths);
    check_buffer(loader, script, call, record->source, lengths[0] * collective_bytes(record));
    check_buffer(loader, script, call, record->target, lengths[1] * collective_bytes(record));
}

static void on_collective(struct loader *loader, const struct record_collective *record)
{
    const char *name = string_of(loader->symbols, record->call);
    uint64_t member = member_with_handle(loader, record->communicator);
    uint64_t kind = !strcmp(name, "ncclSend")   ? LANE_SENDS
                    : !strcmp(name, "ncclRecv") ? LANE_RECEIVES
                                                : LANE_COLLECTIVES;
    load_nccl_commit_latest(loader);
    /* NCCL drops an empty collective, and waits for no one. */
    if (!member || (!record->count && kind == LANE_COLLECTIVES))
        return;
    struct member *side = loader->process->nccl.members.items[member - 1];
    if (is_pairwise(kind) && record->peer >= side->size)
        return;
    struct call call = {.name = strcmp(name, "ncclBcast") ? name : "ncclBroadcast",
                        .type = record->type,
                        .operation = record->operation,
                        .root = is_pairwise(kind) ? 0 : record->peer,
                        .site = loader_site(loader, record->stack),
                        .captured = record->capture != 0};
    struct nccl_lane *lane = lane_for(side, kind, is_pairwise(kind) ? record->peer : 0);
    struct planned planned = {member - 1, lane, {call_index(loader, lane, call), record->count}};
    struct nccl_thread *thread = this_thread(loader);
    if (record->capture)
        return capture_call(loader, record, planned);
    const struct block *buffer = blocks_tensor_at(&loader->blocks, record->target ?: record->source);
    if (buffer && buffer->holder)
        buffer->holder->uses_in_collectives++;
    lane->recorded++;
    note_pause(loader);
    loader->nccl->latest_thread = loader->thread;
    if (thread->in_group)
        PUSH(&thread->grouped, planned);
    else
        loader->nccl->latest = planned;
}

static void on_group(struct loader *loader, uint64_t event)
{
    struct nccl_thread *thread = this_thread(loader);
    load_nccl_commit_latest(loader);
    for (size_t i = 0; event == GROUP_LAUNCHED && i < thread->grouped.count; i++)
        commit(loader, &thread->grouped.items[i]);
    thread->grouped.count = 0;
    thread->in_group = event == GROUP_STARTED;
}

static void on_call_failed(struct loader *loader, const struct record_call_failed *record)
{
    bool refused = record->result == NCCL_INVALID_ARGUMENT || record->result == NCCL_INVALID_USAGE;
    if (refused && loader->nccl->latest_thread == loader->thread &&
        starts_with(string_of(loader->symbols, record->call), "nccl"))
        loader->nccl->latest.lane = NULL;
}

/* ---- Executables */

static void forget(struct script **table, uint64_t key)
{
    struct script *script = TABLE_FIND(*table, key);
    if (!script)
        return;
    HASH_DEL(*table, script);
    RELEASE(&script->plan);
    RELEASE(&script->split_buffers);
}

/* The list of all that the plan issues in one lane. Graphs that are recorded again share theirs. */
static uint64_t call_list_index(struct loader *loader, const plan *captured, struct nccl_lane *lane)
{
    struct call_list call_list = {0};
    uint64_t key = (uintptr_t)lane;
    FOR_EACH(planned, captured) {
        if (planned->lane != lane)
            continue;
        PUSH(&call_list.issues, planned->issue);
        call_list.signature = mix(call_list.signature, issue_signature(&lane->sequence, planned->issue));
        key = mix(mix(key, planned->issue.call), planned->issue.count);
    }
    uint64_t *index = index_for(&loader->nccl->call_lists, key);
    if (*index) {
        RELEASE(&call_list.issues);
    } else {
        PUSH(&lane->sequence.call_lists, call_list);
        *index = lane->sequence.call_lists.count;
    }
    return *index - 1;
}

static bool has_nccl_kernels(const struct body *body)
{
    for (size_t i = 0; body && i < body->nodes.count; i++)
        if (body->nodes.items[i].kernel && is_nccl_kernel(body->nodes.items[i].kernel->name))
            return true;
    return false;
}

static void add_calls_of(struct loader *loader, struct script *script, uint64_t capture)
{
    const struct script *source = TABLE_FIND(loader->nccl->captures, capture);
    count_nodes_used(loader, source ? source->plan.count : 0);
    for (size_t i = 0; source && i < source->plan.count; i++)
        PUSH(&script->plan, source->plan.items[i]);
    for (size_t i = 0; source && i < source->split_buffers.count; i++)
        PUSH(&script->split_buffers, source->split_buffers.items[i]);
}

static void plan_replays(struct loader *loader, uint64_t recording, const struct script *source, uint64_t body)
{
    forget(&loader->nccl->recordings, recording);
    if (!source && !has_nccl_kernels(body_of(&loader->process->bodies, body)))
        return;
    struct script *script = TABLE_ENSURE(loader->nccl->recordings, recording);
    if ((script->is_unreadable = !source))
        return;
    FOR_EACH(planned, &source->plan) {
        size_t at = script->plan.count;
        while (at && script->plan.items[at - 1].lane != planned->lane)
            at--;
        if (!at)
            PUSH(&script->plan, (struct planned){planned->member,
                                                 planned->lane,
                                                 {call_list_index(loader, &source->plan, planned->lane), 0}});
    }
    FOR_EACH(index, &source->split_buffers) {
        number_list *recordings = &loader->process->nccl.split_buffers.items[*index].recordings;
        if (!recordings->count || LAST(recordings) != recording)
            PUSH(recordings, recording);
    }
}

/* Child graphs are taken to run in the order of their nodes. */
static void on_contents(struct loader *loader, uint64_t recording, uint64_t capture, uint64_t body)
{
    struct script *all = &loader->nccl->children;
    add_calls_of(loader, all, capture);
    plan_replays(loader, recording, all->plan.count ? all : NULL, body);
    RELEASE(&all->plan);
    RELEASE(&all->split_buffers);
}

static void on_launch(struct loader *loader, uint64_t recording)
{
    struct nccl *nccl = &loader->process->nccl;
    const struct script *script = TABLE_FIND(loader->nccl->recordings, recording);
    if (!script)
        return;
    load_nccl_commit_latest(loader);
    note_pause(loader);
    if (script->is_unreadable && !nccl->blind_since)
        nccl->blind_since = "it replays NCCL's kernels in a graph that was not captured as a whole";
    for (size_t i = 0; !nccl->blind_since && i < script->plan.count; i++) {
        note_turn(nccl, &script->plan.items[i]);
        sequence_add_call_list(&script->plan.items[i].lane->sequence, script->plan.items[i].issue.call);
    }
}

/* ---- Calls that the size cap dropped are known only by their number */

static void go_blind(struct loader *loader)
{
    struct nccl *nccl = &loader->process->nccl;
    nccl->blind_since = nccl->blind_since ?: "the size cap dropped what some of its replays did";
}

void load_nccl_note_launches(struct loader *loader, uint64_t recording, uint64_t launches)
{
    const struct script *script = loader->nccl ? TABLE_FIND(loader->nccl->recordings, recording) : NULL;
    if (script && script->is_unreadable && launches)
        go_blind(loader);
    for (size_t i = 0; script && !loader->process->nccl.blind_since && i < script->plan.count; i++) {
        struct sequence *sequence = &script->plan.items[i].lane->sequence;
        sequence_add_unknown(sequence,
                             launches * sequence->call_lists.items[script->plan.items[i].issue.call].issues.count);
    }
}

void load_nccl_note_unknown(struct loader *loader, uint64_t recording)
{
    if (loader->nccl && TABLE_FIND(loader->nccl->recordings, recording))
        go_blind(loader);
}

static void on_live_calls(struct loader *loader, const struct record_live_calls *record)
{
    static const uint64_t kinds[] = {LANE_COLLECTIVES, LANE_SENDS, LANE_RECEIVES};
    uint64_t number = member_with_handle(loader, record->communicator);
    struct member *member = number ? loader->process->nccl.members.items[number - 1] : NULL;
    if (!(loader->restating || loader->gap.in_digest) || loader->process->nccl.blind_since || !member ||
        record->direction >= COUNT_OF(kinds) || record->peer >= member->size)
        return;
    struct nccl_lane *lane = lane_for(member, kinds[record->direction], record->peer);
    sequence_add_unknown(&lane->sequence, record->count - MIN(record->count, lane->recorded));
    lane->recorded = record->count;
}

static void on_dropped_part(struct loader *loader)
{
    load_nccl_commit_latest(loader);
    for (struct nccl_thread *thread = loader->nccl->threads; thread; thread = thread->hh.next) {
        FOR_EACH(planned, &thread->grouped) {
            commit(loader, planned);
        }
        thread->grouped.count = thread->in_group = 0;
    }
    loader->nccl->last_issue_time = UINT64_MAX;
    loader->process->nccl.latest_turns.count = 0;
    loader->process->nccl.was_capped = true;
}

void load_nccl_call_record(struct loader *loader, const struct record *record)
{
    switch ((int)record->tag) {
    case TAG_gap:
        return record->gap == GAP_SIZE_CAP ? on_dropped_part(loader) : (void)0;
    case TAG_live_calls:
        return on_live_calls(loader, &record->live_calls);
    case TAG_omission:
        return record->omission.what == OMITS_CAPTURED_CALLS ? go_blind(loader) : (void)0;
    case TAG_collective:
        return on_collective(loader, &record->collective);
    case TAG_group:
        return on_group(loader, record->group.event);
    case TAG_call_failed:
        return on_call_failed(loader, &record->call_failed);
    case TAG_capture_end:
        return record->capture_end.result ? forget(&loader->nccl->captures, record->capture_end.capture) : (void)0;
    case TAG_graph_destroy:
        return forget(&loader->nccl->captures, record->graph_destroy.capture);
    case TAG_child_capture:
        return add_calls_of(loader, &loader->nccl->children, record->child_capture.capture);
    case TAG_instantiate:
        return on_contents(loader, record->instantiate.recording, record->instantiate.capture,
                           record->instantiate.body);
    case TAG_update:
        return on_contents(loader, record->update.recording, record->update.capture, record->update.body);
    case TAG_executable_destroy:
        return forget(&loader->nccl->recordings, record->executable_destroy.recording);
    case TAG_launch:
        return on_launch(loader, record->launch.recording);
    default:
        return;
    }
}

/* Counts each script that is left as a holder of its communicators, and empties the table. */
static void count_holders(struct nccl *nccl, struct script **table, bool of_recordings)
{
    while (*table) {
        number_list counted = {0};
        FOR_EACH(planned, &(*table)->plan) {
            struct member *member = nccl->members.items[planned->member];
            const struct sequence *sequence = &planned->lane->sequence;
            uint64_t call = planned->issue.call;
            if (!member->held_call.name)
                member->held_call =
                    sequence->calls.items[of_recordings ? sequence->call_lists.items[call].issues.items[0].call : call];
            PUSH(&counted, planned->member);
        }
        make_set(&counted);
        FOR_EACH(index, &counted) {
            nccl->members.items[*index]->holders++;
        }
        RELEASE(&counted);
        forget(table, (*table)->key);
    }
}

void load_nccl_finish_calls(struct loader *loader)
{
    struct nccl *nccl = &loader->process->nccl;
    load_nccl_commit_latest(loader);
    RELEASE(&loader->nccl->children.plan);
    RELEASE(&loader->nccl->children.split_buffers);
    count_holders(nccl, &loader->nccl->recordings, true);
    count_holders(nccl, &loader->nccl->captures, false);
    nccl->longest_pause = MAX(loader->nccl->pauses[0], loader->nccl->pauses[1]);
    for (struct nccl_thread *thread = loader->nccl->threads; thread; thread = thread->hh.next)
        RELEASE(&thread->grouped);
    HASH_CLEAR(hh, loader->nccl->threads);
    FOR_EACH(member, &nccl->members) {
        FOR_EACH(lane, &(*member)->lanes) {
            sequence_finish(&(*lane)->sequence);
        }
    }
}
