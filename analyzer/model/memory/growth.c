#include "growth.h"

static struct holder *new_holder(struct growth *growth, uint32_t stack, uint64_t device)
{
    struct holder *holder = keep(sizeof *holder);
    *holder = (struct holder){.stack = stack, .device = device};
    PUSH(&growth->all, holder);
    return holder;
}

static RARE struct holder *find_holder(struct growth *growth, uint32_t stack, uint64_t device)
{
    EXTEND(&growth->by_stack, stack + 1);
    EXTEND(&growth->sums, device + 1);
    struct holder **holder = &growth->by_stack.items[stack], **sum = &growth->sums.items[device];
    while (*holder && (*holder)->device != device)
        holder = &(*holder)->on_other_device;
    *holder = *holder ? *holder : new_holder(growth, stack, device);
    (*holder)->sum = *sum = *sum ? *sum : new_holder(growth, 0, device);
    return *holder;
}

static struct holder *holder_of(struct growth *growth, uint32_t stack, uint64_t device)
{
    struct holder *first = stack < growth->by_stack.count ? growth->by_stack.items[stack] : NULL;
    return first && first->device == device ? first : find_holder(growth, stack, device);
}

static NOT_INLINED void list_as_changed(struct growth *growth, struct holder *holder)
{
    holder->changed = true;
    PUSH(&growth->changed, holder);
    if (!holder->sum->changed)
        PUSH(&growth->changed, holder->sum);
    holder->sum->changed = true;
}

static void add(struct growth *growth, struct holder *holder, uint64_t bytes)
{
    holder->bytes += bytes;
    holder->sum->bytes += bytes;
    if (UNLIKELY(!holder->changed))
        list_as_changed(growth, holder);
}

struct holder *growth_note_allocation(struct growth *growth, const struct block *block)
{
    struct holder *holder = holder_of(growth, block->stack, block->device);
    holder->context = block->context;
    holder->range = block->range;
    add(growth, holder, block->size);
    return holder;
}

void growth_note_free(struct growth *growth, const struct block *block)
{
    add(growth, block->holder, -block->size);
}

/* A holder is visited only in steps that change it, so the windows since then hold what it last had. */
static uint64_t floor_of(const struct holder *holder, uint64_t window)
{
    return window < holder->windows ? holder->floors[window] : holder->bytes_at_last_step;
}

static void merge_windows(struct growth *growth)
{
    FOR_EACH(entry, &growth->all) {
        struct holder *holder = *entry;
        for (uint64_t window = 0; window < holder->windows; window += 2)
            holder->floors[window / 2] = MIN(floor_of(holder, window), floor_of(holder, window + 1));
        holder->windows = (holder->windows + 1) / 2;
    }
    for (size_t window = 0; window < GROWTH_WINDOWS; window += 2)
        growth->step_times[window / 2] = growth->step_times[window];
    growth->steps_per_window *= 2;
}

static void note_step(const struct growth *growth, struct holder *holder)
{
    uint64_t window = growth->steps / growth->steps_per_window;
    if (!holder->floors)
        holder->floors = keep(GROWTH_WINDOWS * sizeof *holder->floors);
    for (; holder->windows <= window; holder->windows++)
        holder->floors[holder->windows] = holder->bytes_at_last_step;
    bool opens_window = growth->steps % growth->steps_per_window == 0;
    holder->floors[window] = opens_window ? holder->bytes : MIN(holder->floors[window], holder->bytes);
    holder->bytes_at_last_step = holder->bytes;
    if (holder->bytes > holder->highest) {
        holder->longest_pause = holder->highest ? MAX(holder->longest_pause, growth->steps - holder->last_rise) : 0;
        holder->highest = holder->bytes;
        holder->last_rise = growth->steps;
    }
}

void growth_end_step(struct growth *growth, uint64_t time)
{
    growth->steps_per_window = MAX(growth->steps_per_window, 1);
    if (growth->steps == GROWTH_WINDOWS * growth->steps_per_window)
        merge_windows(growth);
    if (growth->steps % growth->steps_per_window == 0)
        growth->step_times[growth->steps / growth->steps_per_window] = time;
    FOR_EACH(entry, &growth->changed) {
        (*entry)->changed = false;
        if ((*entry)->bytes != (*entry)->bytes_at_last_step)
            note_step(growth, *entry);
    }
    growth->changed.count = 0;
    growth->last_step_time = time;
    growth->steps++;
}

void growth_restart(struct growth *growth)
{
    FOR_EACH(entry, &growth->all) {
        struct holder *holder = *entry;
        holder->bytes_at_last_step = holder->bytes;
        holder->windows = holder->highest = holder->last_rise = holder->longest_pause = 0;
    }
    growth->steps = growth->steps_per_window = 0;
}

void growth_note_last_work(struct growth *growth)
{
    FOR_EACH(holder, &growth->all) {
        (*holder)->bytes_at_last_work = (*holder)->bytes;
    }
}

/* The quarters are whole windows, counted back from the end: the few left over are warm-up. */
struct quarters growth_quarters(const struct growth *growth, const struct holder *holder)
{
    uint64_t per_window = MAX(growth->steps_per_window, 1);
    uint64_t windows = (growth->steps + per_window - 1) / per_window, length = windows / 4;
    struct quarters quarters = {.steps = (double)length * per_window};
    for (uint64_t quarter = 0; quarter < 4 && length; quarter++) {
        uint64_t first = windows - (4 - quarter) * length;
        quarters.floors[quarter] = floor_of(holder, first);
        for (uint64_t window = first + 1; window < first + length; window++)
            quarters.floors[quarter] = MIN(quarters.floors[quarter], floor_of(holder, window));
    }
    return quarters;
}

double growth_microseconds_per_step(const struct growth *growth)
{
    uint64_t per_window = MAX(growth->steps_per_window, 1), window = growth->steps / per_window / 2;
    uint64_t steps = growth->steps - MIN(growth->steps, window * per_window + 1), began = growth->step_times[window];
    return steps ? (double)(growth->last_step_time - MIN(began, growth->last_step_time)) / steps : 0;
}
