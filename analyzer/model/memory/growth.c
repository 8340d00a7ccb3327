#include "growth.h"

static struct holder *new_holder(struct growth *growth, uint32_t stack, uint64_t device)
{
    struct holder *holder = keep(sizeof *holder);
    *holder = (struct holder){.stack = stack, .device = device, .first_step = growth->steps + 1};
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

static void note_large_block(struct holder *holder, uint64_t size, uint64_t step)
{
    if (size > holder->largest) {
        holder->enlargements += holder->largest && holder->bytes >= holder->largest;
        if (step != holder->step_of_largest)
            holder->largest_before_that_step = holder->largest;
        holder->step_of_largest = step;
        holder->largest = size;
    }
    if (!is_size_of_workspace(size)) {
        holder->new_largest++;
        holder->largest_but_workspaces = size;
    }
}

struct holder *growth_note_allocation(struct growth *growth, const struct block *block)
{
    struct holder *holder = holder_of(growth, block->stack, block->device);
    holder->context = block->context;
    holder->range = block->range;
    if (UNLIKELY(block->size > holder->largest_but_workspaces))
        note_large_block(holder, block->size, block->step);
    if (UNLIKELY(++holder->blocks > holder->most_blocks)) {
        holder->most_blocks = holder->blocks;
        holder->step_of_most_blocks = growth->steps;
    }
    add(growth, holder, block->size);
    return holder;
}

struct holder *growth_holder(struct growth *growth, struct site site, uint64_t index)
{
    struct holder *holder = holder_of(growth, site.stack, index);
    holder->context = site.context;
    return holder;
}

const struct holder *growth_find(const struct growth *growth, uint64_t stack, uint64_t index)
{
    const struct holder *holder = stack < growth->by_stack.count ? growth->by_stack.items[stack] : NULL;
    while (holder && holder->device != index)
        holder = holder->on_other_device;
    return holder;
}

void growth_change(struct growth *growth, struct holder *holder, int64_t bytes)
{
    add(growth, holder, bytes);
}

void growth_note_free(struct growth *growth, const struct block *block)
{
    block->holder->blocks--;
    add(growth, block->holder, -block->size);
}

/* A holder is visited only in steps that change it, so the windows since then hold what it last had. */
static uint64_t floor_of(const struct holder *holder, uint64_t window)
{
    return window < holder->windows ? holder->floors[window] : holder->bytes_at_last_step;
}

static void merge_windows(struct growth *growth)
{
    FOR_EACH(entry, &growth->sums) {
        struct holder *sum = *entry;
        for (uint64_t window = 0; sum && window < sum->windows; window += 2)
            sum->floors[window / 2] = MIN(floor_of(sum, window), floor_of(sum, window + 1));
        if (sum)
            sum->windows = (sum->windows + 1) / 2;
    }
    for (size_t window = 0; window < GROWTH_WINDOWS; window += 2)
        growth->step_times[window / 2] = growth->step_times[window];
    growth->steps_per_window *= 2;
}

static void note_floor(const struct growth *growth, struct holder *sum, uint64_t index, uint64_t bytes)
{
    uint64_t window = index / growth->steps_per_window;
    sum->floors = sum->floors ?: keep(GROWTH_WINDOWS * sizeof *sum->floors);
    for (; sum->windows <= window; sum->windows++)
        sum->floors[sum->windows] = sum->bytes_at_last_step;
    sum->floors[window] = index % growth->steps_per_window ? MIN(sum->floors[window], bytes) : bytes;
}

/* Time never runs back, whatever a trace says. */
static uint64_t step_of(const struct growth *growth, struct growth_moment moment)
{
    return MIN(MAX(moment.step, MAX(growth->steps, 1)), (uint64_t)1 << 50);
}

static void note_held(const struct growth *growth, struct holder *holder, uint64_t bytes, struct growth_moment moment)
{
    if (bytes == holder->bytes_at_last_step)
        return;
    if (!holder->sum)
        note_floor(growth, holder, step_of(growth, moment) - 1, bytes);
    staircase_note(&holder->stairs, step_of(growth, moment), bytes);
    holder->loop = bytes > holder->bytes_at_last_step ? moment.loop : holder->loop;
    holder->bytes_at_last_step = bytes;
}

static void open_windows(struct growth *growth, struct growth_moment moment)
{
    uint64_t index = step_of(growth, moment) - 1;
    growth->steps_per_window = MAX(growth->steps_per_window, 1);
    while (index >= GROWTH_WINDOWS * growth->steps_per_window)
        merge_windows(growth);
    uint64_t per_window = growth->steps_per_window;
    for (uint64_t window = (growth->steps + per_window - 1) / per_window; window <= index / per_window; window++)
        growth->step_times[window] = moment.time;
    growth->last_step_time = moment.time;
}

void growth_end_step(struct growth *growth, struct growth_moment moment)
{
    open_windows(growth, moment);
    FOR_EACH(entry, &growth->changed) {
        (*entry)->changed = false;
        note_held(growth, *entry, (*entry)->bytes, moment);
    }
    growth->changed.count = 0;
    growth->steps = step_of(growth, moment);
}

void growth_sample(struct growth *growth, struct growth_sample sample)
{
    struct holder *holder = holder_of(growth, sample.stack, sample.device);
    holder->sum->unseen_change += sample.bytes - holder->bytes_at_last_step;
    holder->bytes_at_last_step = sample.bytes;
    holder->loop = 0;
    staircase_note(&holder->stairs, sample.first_step, MIN(sample.least, sample.bytes));
    staircase_note_rises(&holder->stairs, sample.first_step, sample.rises, sample.last_step, sample.bytes);
}

void growth_end_sample(struct growth *growth, struct growth_moment moment)
{
    open_windows(growth, moment);
    FOR_EACH(sum, &growth->sums) {
        if (!*sum)
            continue;
        note_held(growth, *sum, (*sum)->bytes_at_last_step + (*sum)->unseen_change, moment);
        (*sum)->unseen_change = 0;
    }
    growth->steps = step_of(growth, moment);
}

void growth_resume(struct growth *growth, struct growth_moment moment)
{
    FOR_EACH(holder, &growth->all) {
        if ((*holder)->sum && !(*holder)->changed)
            list_as_changed(growth, *holder);
    }
    growth_end_step(growth, moment);
}

/* It is gone by the end of the step, or else is a plain variable's. A model may also lengthen what it keeps. */
static bool is_working_tensor(const struct holder *holder, const struct symbols *symbols)
{
    const struct tensor_name *name = holder->paths ? holder->paths->best.name : NULL;
    return frame_of(symbols, holder->stack)->model_call &&
           (!holder->bytes_at_last_step || (name && !strpbrk(name->path->text, ".[")));
}

void growth_note_last_work(struct growth *growth, const struct symbols *symbols)
{
    FOR_EACH(holder, &growth->all) {
        (*holder)->bytes_at_last_work = (*holder)->bytes;
        if (is_working_tensor(*holder, symbols))
            growth->longer_inputs = MAX(growth->longer_inputs, (*holder)->new_largest);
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

double growth_between(const struct growth *growth, const struct holder *sum, uint64_t from, uint64_t to)
{
    uint64_t per_window = MAX(growth->steps_per_window, 1), first = from / per_window,
             last = (MAX(to, 1) - 1) / per_window;
    return last > first
               ? ((double)floor_of(sum, last) - (double)floor_of(sum, first)) / (double)((last - first) * per_window)
               : 0;
}

double growth_microseconds_per_step(const struct growth *growth)
{
    uint64_t per_window = MAX(growth->steps_per_window, 1), window = growth->steps / per_window / 2;
    uint64_t steps = growth->steps - MIN(growth->steps, window * per_window + 1), began = growth->step_times[window];
    return steps ? (double)(growth->last_step_time - MIN(began, growth->last_step_time)) / steps : 0;
}
