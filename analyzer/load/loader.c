#include "loader.h"

#include "support/input_limits.h"
#include "thresholds.h"

struct milestone milestone_of(const struct process *process)
{
    return (struct milestone){process->launches + process->tensor_events + process->collectives, process->kernels.eager,
                              process->steps.step, process->steps.pass};
}

static void note_milestone(struct loader *loader)
{
    uint64_t step = loader->process->steps.step;
    if (loader->gap.in_dropped_part)
        return;
    loader->gap.last_seen = milestone_of(loader->process);
    if (!(step & (step - 1))) {
        loader->gap.milestones[0] = loader->gap.milestones[1];
        loader->gap.milestones[1] = loader->gap.last_seen;
    }
}

void take_inventory_if_past(struct loader *loader, int kind, uint64_t value)
{
    struct inventory *inventory = loader->inventory;
    if (inventory && !inventory->taken && (int)loader->moment.kind == kind && value > loader->moment.value) {
        inventory_take(inventory, &loader->blocks, &loader->process->ledger);
        inventory->walks = loader->process->names.walks;
    }
}

static NOT_INLINED void end_step(struct loader *loader, uint64_t step, uint32_t loop)
{
    struct process *process = loader->process;
    take_inventory_if_past(loader, AT_STEP, process->steps.step);
    process->ledger.now.step = process->steps.step;
    if (step) {
        growth_end_step(&process->growth, (struct growth_moment){step, loader->time, loop});
        step_log_end_step(&process->step_log, loader->time,
                          (struct work_so_far){process->launches, process->kernels.in_graphs, process->kernels.eager});
    }
    churn_end_step(&process->churn, step, loader->recorded_in_step, &loader->blocks);
    loader->recorded_in_step = false;
    note_milestone(loader);
    process->kernels.step = step;
    process->steady.last = process->kernels;
    if (!process->steady.begun && 2 * process->launches >= process->steps.launches) {
        process->steady.begun = true;
        process->steady.first = process->kernels;
    }
}

void loader_advance(struct loader *loader, const struct frame *stack, enum activity activity, uint64_t detail)
{
    struct steps *steps = &loader->process->steps;
    uint64_t step = steps->step, pass = steps->pass;
    uint32_t loop = steps->loop;
    steps_advance(steps, stack, activity, detail);
    if (UNLIKELY(steps->step != step) && step && steps_are_engines(steps) &&
        loader->time - loader->last_other_work >= IDLE_SERVER)
        phases_note_idle(&loader->process->phases, step, loader->last_other_work);
    if (!stack->in_cudagraph_trees || activity == ACTIVITY_LAUNCH || steps->pass != pass)
        loader->last_other_work = loader->time;
    if (UNLIKELY(steps->step != step))
        end_step(loader, step, loop);
    /* backward() allocates its first gradient on the calling thread, just before autograd's threads take over. */
    if (stack->own_frame && !stack->in_backward && activity != ACTIVITY_FREE) {
        loader->context = stack->id;
        loader->context_thread = loader->thread;
        phases_follow(&loader->process->phases, loader->symbols, steps, stack, loader->time);
    }
}

/* Autograd's threads work for the one that called backward(). */
uint64_t labelling_thread(struct loader *loader, uint32_t stack)
{
    bool has_own = !loader_context(loader, stack) || ranges_general_label(&loader->ranges, loader->thread);
    return has_own ? loader->thread : loader->context_thread;
}

NOT_INLINED const char *loader_range(struct loader *loader, uint32_t stack)
{
    if (loader->restating)
        return NULL;
    return ranges_general_label(&loader->ranges, labelling_thread(loader, stack));
}

void follow_ranges(struct loader *loader, const struct record *record)
{
    struct steps *steps = &loader->process->steps;
    uint64_t step = steps->step;
    if (ranges_read(&loader->ranges, loader->symbols, record).begins_step)
        steps_advance_by_range(steps);
    if (UNLIKELY(steps->step != step))
        end_step(loader, step, steps->loop);
}

void count_nodes_used(struct loader *loader, uint64_t count)
{
    uint64_t limit = MOST_NODES_USED + MOST_NODES_USED_PER_RECORD * loader->process->ledger.now.position;
    if ((loader->nodes_used += count) > limit)
        refuse_beyond_limit(loader->process->trace.name, limit, "uses of graph nodes and captured calls");
}
