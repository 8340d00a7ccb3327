#include "shortage.h"

#include "load/second_pass.h"
#include "support/saturate.h"
#include "thresholds.h"

/* What PyTorch's allocator asks of the driver for a block. An executable's size is not known. */
static uint64_t segment_size_for(const struct out_of_memory *failure)
{
    uint64_t size = MIN(failure->request.size, INT64_MAX);
    if (failure->by_torch && size > LARGEST_SMALL_BLOCK && size < SHARED_SEGMENT_SIZE / 2)
        return SHARED_SEGMENT_SIZE;
    return MAX((size + SMALLEST_TORCH_SEGMENT - 1) / SMALLEST_TORCH_SEGMENT, 1) * SMALLEST_TORCH_SEGMENT;
}

/* PyTorch's message gives its limit to two places: "2.00 GiB allowed". 0 if the job did not die of that. */
static double limit_in(const char *message, double *rounding)
{
    const char *end = strstr(message ?: "", "iB allowed"), *start = end;
    if (!end || end - message < 3)
        return 0;
    for (start -= 2; start > message && start[-1] != ' ';)
        start--;
    double unit = end[-1] == 'G' ? 1024.0 * MIB : end[-1] == 'M' ? MIB : 0;
    *rounding = unit / 200;
    return strtod(start, NULL) * unit;
}

static void find_missing(struct shortage *shortage, const struct usage *usage)
{
    uint64_t needed = shortage->needed = segment_size_for(shortage->failure);
    shortage->missing = shortage->least_missing = MAX(needed - MIN(needed, shortage->left), SMALLEST_TORCH_SEGMENT);
    if (shortage->failure->was_refused_by_driver)
        return;
    double rounding = 0, limit = limit_in(shortage->inventory->process->names.exception.message, &rounding);
    uint64_t over = saturated((double)usage->reserved + (double)needed - limit + rounding);
    shortage->missing = MAX(MIN(over, needed), shortage->least_missing);
    if (limit > 0)
        shortage->least_missing = MAX(saturated((double)shortage->missing - 2 * rounding), shortage->least_missing);
}

/* Executables and communicators are needed as much as tensors are, unless they crowd all else out. */
static void list_spare(struct shortage *shortage, const struct usage *usage)
{
    uint64_t *spare = shortage->spare, held = usage_total(usage) - usage->parts[PART_REST];
    for (enum free_reason reason = 0; reason < FREE_REASON_COUNT; reason++)
        spare[SPARE_FREE + reason] = shortage->free.parts[reason].bytes;
    for (enum needless_kind kind = 0; kind < NEEDLESS_KINDS; kind++)
        spare[SPARE_NEEDLESS + kind] = shortage->needless.parts[kind].bytes;
    if (!shortage->failure->was_refused_by_driver)
        return;
    spare[SPARE_OTHER_PROCESSES] = describe_sharing(shortage->sharing) ? usage->parts[PART_REST] : 0;
    spare[SPARE_EXECUTABLES] = usage->parts[PART_EXECUTABLES] > held / 2 ? usage->parts[PART_EXECUTABLES] : 0;
    spare[SPARE_NCCL] =
        usage->parts[PART_NCCL] > held / 2 && !spare[SPARE_FOR_NEEDLESS(LEAK)] ? usage->parts[PART_NCCL] : 0;
}

static const struct needless_part *needless_part_of(const struct shortage *shortage, enum spare spare)
{
    return spare >= SPARE_NEEDLESS && spare < SPARE_OTHER_PROCESSES ? &shortage->needless.parts[spare - SPARE_NEEDLESS]
                                                                    : NULL;
}

static bool is_enough(const struct shortage *shortage, enum spare spare)
{
    const struct needless_part *part = needless_part_of(shortage, spare);
    return shortage->spare[spare] >= shortage->missing || (part && part->has_request);
}

/* What goes on growing fills any device, so it comes before the free blocks that it leaves behind. */
static enum spare choose_largest(const struct shortage *shortage, uint64_t least)
{
    enum spare largest = 0;
    for (enum spare spare = 0; spare < SPARE_COUNT; spare++)
        largest = shortage->spare[spare] > shortage->spare[largest] ? spare : largest;
    for (enum spare spare = SPARE_FOR_NEEDLESS(LEAK); largest < SPARE_NEEDLESS && spare < SPARE_OTHER_PROCESSES;
         spare++)
        if (is_enough(shortage, spare) && shortage->spare[spare] >= MAX(least, shortage->spare[largest] / 2))
            return spare;
    return largest;
}

static void judge(struct shortage *shortage, uint64_t held)
{
    uint64_t least = held / 100 * CAUSE_PERCENT;
    for (enum spare spare = 0; spare < SPARE_COUNT; spare++)
        shortage->all_spare += shortage->spare[spare];
    shortage->largest = choose_largest(shortage, least);
    if (shortage->spare[shortage->largest] >= MAX(least, 1) && is_enough(shortage, shortage->largest))
        shortage->verdict = SHORT_BY_LARGEST;
    else if (shortage->all_spare < MAX(least, shortage->least_missing))
        shortage->verdict = SHORT_BY_DEMAND;
    else
        shortage->verdict = shortage->all_spare >= shortage->missing ? SHORT_BY_SEVERAL : SHORT_UNPROVED;
}

struct request_replay {
    const struct out_of_memory *failure;
    uint64_t released;
    bool has_block;
};

static void offer_gap(const struct torch_segment *segment, uint64_t size, void *state)
{
    struct request_replay *replay = state;
    replay->has_block |= size >= replay->failure->request.size && may_serve(segment, replay->failure);
    if (segment->item.pool)
        return;
    if (size == segment->item.size)
        replay->released += size;
    else if (segment->expandable && size >= 2 * segment->piece_size)
        replay->released += (size / segment->piece_size - 1) * segment->piece_size;
}

/* The allocator takes a free block of the right pool and stream, or else gives empty segments back and asks again. */
static bool succeeds_without(const struct shortage *shortage, const bool *is_gone)
{
    struct request_replay replay = {.failure = shortage->failure};
    FOR_EACH(segment, &shortage->inventory->segments) {
        if (segment->item.device == shortage->failure->request.device)
            visit_gaps(shortage->inventory, segment, is_gone, offer_gap, &replay);
    }
    return replay.has_block || replay.released >= shortage->missing;
}

const struct inventory *inventory_at_peak(const struct process *process, const struct device *device)
{
    return device->peak.allocated ? process_inventory(process, (struct moment){AT_POSITION, device->peak_position, 0})
                                  : NULL;
}

const struct inventory *inventory_at_failure(const struct process *process, const struct device *device)
{
    return ran_out_of_memory(process) && process->out_of_memory.request.device == device->index
               ? process_inventory(process, (struct moment){AT_POSITION, process->out_of_memory.position, 0})
               : NULL;
}

struct shortage shortage_of(const struct job *job, const struct process *process)
{
    const struct device *device = process->ledger.devices[process->out_of_memory.request.device];
    const struct inventory *inventory = inventory_at_failure(process, device);
    const struct usage *usage = &inventory->usage[device->index];
    struct shortage shortage = {.inventory = inventory,
                                .failure = &inventory->process->out_of_memory,
                                .free = free_blocks_in(inventory, device->index, &inventory->process->out_of_memory),
                                .needless = needless_in(inventory, process),
                                .sharing = find_sharing(job, process, device),
                                .capacity = device_capacity(process, device)};
    shortage.left = shortage.capacity - MIN(shortage.capacity, usage_total(usage));
    find_missing(&shortage, usage);
    list_spare(&shortage, usage);
    judge(&shortage, usage_total(usage) - usage->parts[PART_REST]);
    const struct needless_part *part = needless_part_of(&shortage, shortage.largest);
    shortage.is_replayed = part && succeeds_without(&shortage, part->is_gone);
    return shortage;
}
