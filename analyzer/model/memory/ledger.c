#include "ledger.h"

static RARE struct device *add_device(struct ledger *ledger, uint64_t index)
{
    struct device *device = keep(sizeof *device);
    device->index = index;
    return ledger->devices[index] = device;
}

struct device *ledger_device(struct ledger *ledger, uint64_t index)
{
    return ledger->devices[index % TRACE_MAX_DEVICES] ?: add_device(ledger, index % TRACE_MAX_DEVICES);
}

enum account ledger_library(struct ledger *ledger, const char *name)
{
    size_t at = 0;
    while (at + 1 < MOST_LIBRARIES && ledger->libraries[at] && strcmp(ledger->libraries[at], name) != 0)
        at++;
    if (!ledger->libraries[at])
        ledger->libraries[at] = at + 1 < MOST_LIBRARIES ? name : "other libraries";
    return ACCOUNT_LIBRARY + at;
}

const char *part_name(const struct ledger *ledger, enum part part)
{
    static const char *const names[] = {"tensors", "cached", "graph pools", "executables", "NCCL"};
    return part < PART_LIBRARY ? names[part] : part < PART_REST ? ledger->libraries[part - PART_LIBRARY] : "rest";
}

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole - MIN(whole, part);
}

struct usage ledger_usage(const struct ledger *ledger, const struct device *device)
{
    const uint64_t *accounts = device->accounts;
    /* The driver's pools hold at least what is allocated from them, however old the last sample is. */
    uint64_t spare_in_pools = less(device->sample.pool_reserved, accounts[ACCOUNT_STREAM_ORDERED]);
    uint64_t torch_reserved = accounts[ACCOUNT_TORCH_SEGMENTS] + accounts[ACCOUNT_STREAM_ORDERED_TENSORS];
    uint64_t asleep = MIN(accounts[ACCOUNT_ASLEEP], accounts[ACCOUNT_TENSORS]);
    struct usage usage = {.time = ledger->now.time,
                          .step = ledger->now.step,
                          .in_use = less(device->in_use, asleep),
                          .allocated = accounts[ACCOUNT_TENSORS],
                          .reserved = torch_reserved + (accounts[ACCOUNT_TORCH_SEGMENTS] ? 0 : spare_in_pools),
                          .pinned = accounts[ACCOUNT_PINNED],
                          .managed = accounts[ACCOUNT_MANAGED],
                          .imported = accounts[ACCOUNT_IMPORTED],
                          .executables_on_host = accounts[ACCOUNT_EXECUTABLES_ON_HOST]};
    uint64_t *parts = usage.parts;
    parts[PART_TENSORS] = less(accounts[ACCOUNT_TENSORS], accounts[ACCOUNT_POOL_TENSORS] + asleep);
    parts[PART_CACHED] = less(torch_reserved, accounts[ACCOUNT_POOL_SEGMENTS] + parts[PART_TENSORS]) + spare_in_pools;
    parts[PART_GRAPH_POOLS] =
        accounts[ACCOUNT_POOL_SEGMENTS] + MAX(device->sample.graph_reserved, accounts[ACCOUNT_GRAPH_NODES]);
    parts[PART_EXECUTABLES] = accounts[ACCOUNT_EXECUTABLES];
    parts[PART_NCCL] = accounts[ACCOUNT_NCCL];
    memcpy(&parts[PART_LIBRARY], &accounts[ACCOUNT_LIBRARY], MOST_LIBRARIES * sizeof *parts);
    parts[PART_REST] = device->rest;
    return usage;
}

static struct usage *last_point(struct usage_history *usage_history)
{
    return &usage_history->points[usage_history->count - 1];
}

static void note_histories(struct device *device)
{
    device->time_covered = device->by_time.count * device->by_time.stride;
    device->steps_covered = device->by_step.count * device->by_step.stride;
    device->lower_high = MIN(last_point(&device->by_time)->in_use, last_point(&device->by_step)->in_use);
}

static RARE void extend_histories(const struct ledger *ledger, struct device *device)
{
    struct usage usage = ledger_usage(ledger, device);
    if (ledger->is_unsure && device->by_step.count) { /* the last figures stand until the state has been read */
        usage = *last_point(&device->by_step);
        usage.time = ledger->now.time;
        usage.step = ledger->now.step;
    }
    usage_history_extend(&device->by_time, ledger->now.time, &usage);
    usage_history_extend(&device->by_step, ledger->now.step, &usage);
    note_histories(device);
}

void ledger_begin(const struct ledger *ledger, struct device *device)
{
    if (ledger->now.time >= device->time_covered || ledger->now.step >= device->steps_covered)
        extend_histories(ledger, device);
}

void ledger_note_fullest(struct device *device, const struct usage *usage)
{
    if ((ORDER(usage_total(usage), usage_total(&device->fullest)) ?: ORDER(usage->in_use, device->fullest.in_use)) > 0)
        device->fullest = *usage;
}

static NOT_INLINED void note_high(const struct ledger *ledger, struct device *device)
{
    struct usage usage = ledger_usage(ledger, device);
    struct usage *in_time = last_point(&device->by_time), *in_steps = last_point(&device->by_step);
    if (usage.in_use >= in_time->in_use)
        *in_time = usage;
    if (usage.in_use >= in_steps->in_use)
        *in_steps = usage;
    note_histories(device);
    if (ledger->lacks_blocks)
        return;
    ledger_note_fullest(device, &usage);
    /* The driver's figures come just after the allocation that made the peak. */
    if (usage.in_use > device->peak.in_use ||
        (usage.in_use == device->peak.in_use && usage.step == device->peak.step)) {
        device->peak = usage;
        device->peak_position = ledger->now.position;
    }
}

void ledger_commit(const struct ledger *ledger, struct device *device)
{
    if (ledger->is_unsure)
        return;
    device->peak_pool_tensors = MAX(device->peak_pool_tensors, device->accounts[ACCOUNT_POOL_TENSORS]);
    if (UNLIKELY(device->in_use >= device->lower_high))
        note_high(ledger, device);
}

void ledger_take_sample(struct ledger *ledger, const struct record_device_memory *sample)
{
    struct device *device = ledger_device(ledger, sample->device);
    ledger_begin(ledger, device);
    device->sample = *sample;
    if (ledger->is_unsure)
        return;
    struct usage usage = ledger_usage(ledger, device);
    uint64_t given_back = MIN(device->accounts[ACCOUNT_DESTROYED_EXECUTABLES], less(usage_total(&usage), sample->used));
    ledger_add(device, ACCOUNT_EXECUTABLES, -(int64_t)given_back);
    ledger_add(device, ACCOUNT_DESTROYED_EXECUTABLES, -(int64_t)given_back);
    uint64_t known = less(usage_total(&usage), device->rest + given_back);
    device->rest = less(sample->used, known);
    device->most_rest = MAX(device->most_rest, device->rest);
    device->peak_held = MAX(device->peak_held, known);
    usage = ledger_usage(ledger, device);
    if (!ledger->lacks_blocks)
        ledger_note_fullest(device, &usage);
    ledger_commit(ledger, device);
}
