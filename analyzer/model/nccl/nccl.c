#include "nccl.h"

#include "nccl_names.h"
#include "support/words.h"

size_t lane_position(const struct member *member, uint64_t kind, uint64_t peer)
{
    size_t low = 0;
    for (size_t high = member->lanes.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct nccl_lane *lane = member->lanes.items[middle];
        if ((ORDER(lane->kind, kind) ?: ORDER(lane->peer, peer)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct nccl_lane *find_lane(const struct member *member, uint64_t kind, uint64_t peer)
{
    size_t at = lane_position(member, kind, peer);
    const struct nccl_lane *lane = at < member->lanes.count ? member->lanes.items[at] : NULL;
    return lane && lane->kind == kind && lane->peer == peer ? lane : NULL;
}

const struct sequence *sequence_of(const struct member *member, uint64_t kind, uint64_t peer)
{
    static const struct sequence empty;
    const struct nccl_lane *lane = find_lane(member, kind, peer);
    return lane ? &lane->sequence : &empty;
}

static bool is_one_of(const char *call, const char *const names[])
{
    while (*names && strcmp(call, *names) != 0)
        names++;
    return *names;
}

bool has_root(const char *call)
{
    return is_one_of(call, (const char *[]){"ncclBroadcast", "ncclReduce", "ncclGather", "ncclScatter", NULL});
}

void buffer_lengths(const struct call *call, const struct member *member, uint64_t lengths[2])
{
    bool spreads = is_one_of(call->name, (const char *[]){"ncclReduceScatter", "ncclScatter", "ncclAlltoAll", NULL});
    bool gathers = is_one_of(call->name, (const char *[]){"ncclAllGather", "ncclGather", "ncclAlltoAll", NULL});
    lengths[0] = spreads ? member->size : 1;
    lengths[1] = gathers ? member->size : 1;
    /* Only the root has the input of a call that hands out, or the output of one that collects. */
    if (has_root(call->name) && call->root != member->rank)
        lengths[!spreads && strcmp(call->name, "ncclBroadcast") != 0] = 0;
}

bool is_nccl_kernel(const char *name)
{
    return contains_any(
        name, (const char *[]){"ncclDevKernel", "ncclKernel_", "ncclSymDevKernel", "ncclSymkDevKernel", NULL});
}

const char *describe_call(const struct call *call, uint64_t count)
{
    const char *operation = nccl_operation_name(call->name, call->operation);
    if (!count)
        return call->name;
    return format("%s of %s %s (%s)%s%s%s", call->name, as_number(count), nccl_type_name(call->type),
                  as_bytes(collective_bytes(&(struct record_collective){.count = count, .type = call->type})),
                  operation ? ", " : "", operation ? operation : "",
                  has_root(call->name) ? format(", root %lu", call->root) : "");
}
