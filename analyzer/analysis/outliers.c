#include "outliers.h"

#include "model/job/places.h"

const char *const measure_names[MEASURE_COUNT] = {"memory", "recordings", "time"};

static uint64_t role_of(const struct process *process)
{
    number_list calls = {0};
    FOR_EACH(member, &process->nccl.members) {
        FOR_EACH(lane, &(*member)->lanes) {
            FOR_EACH(call, &(*lane)->sequence.calls) {
                struct place place = place_of_site(process, call->site);
                if (call->times)
                    PUSH(&calls, mix(mix(hash_string(call->name), (*member)->size), place_key(place)));
            }
        }
    }
    make_set(&calls);
    uint64_t role = calls.count ? process->run : 0;
    FOR_EACH(call, &calls) {
        role = mix(role, *call);
    }
    RELEASE(&calls);
    return role;
}

/* Stages in the middle of a pipeline run the same code, and hold different numbers of micro-batches. */
static bool is_pipeline_stage(const struct process *process)
{
    FOR_EACH(member, &process->nccl.members) {
        uint64_t pairs = 0;
        FOR_EACH(lane, &(*member)->lanes) {
            pairs += is_pairwise((*lane)->kind);
        }
        if (pairs && (pairs < 2 * ((*member)->size - 1) || (*member)->size == 2))
            return true;
    }
    return false;
}

static int by_role(const void *a, const void *b)
{
    return ORDER(((const struct standing_among_peers *)a)->role, ((const struct standing_among_peers *)b)->role);
}

static int by_number(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A rank that is slow never waits, and keeps all the others waiting. So in time, the outlier has the least. */
static bool stands_out(const struct standing_among_peers *standing, enum measure measure)
{
    uint64_t value = standing->values[measure], usual = standing->usual[measure];
    if (measure == MEASURE_MEMORY)
        return 100 * value >= OUTLIER_MEMORY_PERCENT * usual && value - usual >= OUTLIER_MEMORY_BYTES;
    if (measure == MEASURE_RECORDINGS)
        return value >= OUTLIER_RECORDINGS_FACTOR * usual && value - usual >= OUTLIER_RECORDINGS;
    uint64_t waits = standing->process->nccl.device_waits;
    return usual >= OUTLIER_PEER_WAITS && waits >= usual && 2 * usual >= waits &&
           100 * value <= OUTLIER_WAITS_PERCENT * usual;
}

static void compare_within_role(struct standing_among_peers *peers, size_t count, enum measure measure)
{
    number_list values = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(&values, peers[i].values[measure]);
    SORT(&values, by_number);
    uint64_t usual = values.count ? values.items[(count - (measure != MEASURE_TIME)) / 2] : 0, outliers = 0;
    RELEASE(&values);
    for (size_t i = 0; i < count; i++) {
        peers[i].peers = count;
        peers[i].usual[measure] = usual;
        outliers += peers[i].is_outlier[measure] = peers[i].role && stands_out(&peers[i], measure);
    }
    for (size_t i = 0; i < count && outliers > MAX(count / PEERS_PER_OUTLIER, 1); i++)
        peers[i].is_outlier[measure] = false;
}

/* In tenths, so that noise does not decide the order. */
static uint64_t distance_of(const struct standing_among_peers *standing)
{
    uint64_t distance = 0;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        uint64_t high = MAX(standing->values[measure], standing->usual[measure]);
        uint64_t low = MIN(standing->values[measure], standing->usual[measure]);
        distance += standing->is_outlier[measure] ? 100 : 0;
        distance += high && measure != MEASURE_TIME ? (uint64_t)(10 * (double)(high - low) / (double)high) : 0;
    }
    return distance;
}

static int by_distance(const void *a, const void *b)
{
    const struct standing_among_peers *left = a, *right = b;
    return ORDER(distance_of(right), distance_of(left)) ?: process_order(&left->process, &right->process);
}

standing_list compare_with_peers(const struct job *job)
{
    standing_list list = {0};
    FOR_EACH(entry, &job->processes) {
        struct process *process = *entry;
        PUSH(&list, (struct standing_among_peers){
                        process, is_pipeline_stage(process) ? mix(1, (uintptr_t)process) : role_of(process),
                        .values = {process->digest.steady_bytes, process->history.recordings.count,
                                   process->nccl.long_device_waits}});
    }
    SORT(&list, by_role);
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && list.items[end].role == list.items[first].role)
            end++;
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            compare_within_role(list.items + first, end - first, measure);
    }
    SORT(&list, by_distance);
    return list;
}
