#include "leaks.h"

#include "rate.h"

uint64_t device_capacity(const struct process *process, const struct device *device)
{
    const char *bytes = process_property(process, format("device.%lu.bytes", device->index));
    return device->sample.total ? device->sample.total : bytes ? strtoull(bytes, NULL, 10) : 0;
}

bool ran_out_of_memory(const struct process *process)
{
    const struct out_of_memory *out_of_memory = &process->out_of_memory;
    if (!out_of_memory->position || !out_of_memory->reached_program)
        return false;
    /* A job that is dying may still allocate, to write a checkpoint. */
    if (process_died(process))
        return process->steps.step <= out_of_memory->request.step + STEPS_WHILE_DYING &&
               out_of_memory->allocations_since <= ALLOCATIONS_WHILE_DYING;
    return !out_of_memory->allocations_since &&
           process->kernels.eager + process->launches == out_of_memory->kernels_before;
}

static double rise_per_step(struct quarters quarters)
{
    return quarters.floors[3] > quarters.floors[1] ? (quarters.floors[3] - quarters.floors[1]) / (2 * quarters.steps)
                                                   : 0;
}

static const struct holder *sum_of(const struct process *process, const struct device *device)
{
    return device->index < process->growth.sums.count ? process->growth.sums.items[device->index] : NULL;
}

double growth_per_step(const struct process *process, const struct device *device)
{
    const struct holder *sum = sum_of(process, device);
    return sum ? rise_per_step(growth_quarters(&process->growth, sum)) : 0;
}

static bool keeps_growing(const struct growth *growth, const struct holder *holder)
{
    const uint64_t *floors = growth_quarters(growth, holder).floors;
    struct rate rate = {.longest_gap = holder->longest_pause, .quiet_tail = growth->steps - 1 - holder->last_rise};
    return floors[0] < floors[1] && floors[1] < floors[2] && floors[2] < floors[3] &&
           100 * (floors[3] - floors[2]) >=
               LEAK_KEPT_RATE_PERCENT * MIN(floors[2] - floors[1], floors[1] - floors[0]) &&
           rate_goes_on(&rate) && holder->bytes_at_last_work >= floors[3];
}

static void add_holder(struct leak *leak, const struct holder *holder, double bytes_per_step)
{
    struct place place = place_of_stack(leak->process, holder->stack, holder->context);
    size_t at = 0;
    while (at < leak->sites.count && !same_place(leak->sites.items[at].place, place))
        at++;
    EXTEND(&leak->sites, at + 1);
    struct leak_site *site = &leak->sites.items[at];
    if (!site->holder || holder->bytes_at_last_work > site->holder->bytes_at_last_work)
        site->holder = holder;
    site->place = place;
    site->bytes_per_step += bytes_per_step;
    site->bytes += holder->bytes_at_last_work;
    leak->bytes_per_step += bytes_per_step;
}

static int by_speed(const void *a, const void *b)
{
    return ORDER(((const struct leak_site *)b)->bytes_per_step, ((const struct leak_site *)a)->bytes_per_step);
}

struct leak find_leak(const struct process *process, const struct device *device)
{
    const struct growth *growth = &process->growth;
    struct leak leak = {.process = process, .device = device};
    if (growth->steps < STEPS_TO_JUDGE_GROWTH - 1)
        return leak;
    FOR_EACH(entry, &growth->all) {
        const struct holder *holder = *entry;
        if (holder->device == device->index && holder != sum_of(process, device) && keeps_growing(growth, holder))
            add_holder(&leak, holder, rise_per_step(growth_quarters(growth, holder)));
    }
    /* One line may grow by what another gives up, as when a ring of buffers is being replaced. */
    if (100 * growth_per_step(process, device) < LEAK_NET_PERCENT * leak.bytes_per_step) {
        leak.bytes_per_step = 0;
        RELEASE(&leak.sites);
    }
    SORT(&leak.sites, by_speed);
    return leak;
}
