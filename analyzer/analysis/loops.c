#include "loops.h"

#include "evidence/loop_evidence.h"
#include "support/words.h"

enum { MOST_PLACES = 3 };

struct place place_of_recording(const struct process *process, const struct recording *recording)
{
    return own_place(process, recording->stack, recording->context);
}

static int by_id(const void *a, const void *b)
{
    return ORDER((*(const struct recording *const *)a)->id, (*(const struct recording *const *)b)->id);
}

static struct loop_part *part_for(loop_list *loops, struct loop wanted, struct process *process)
{
    struct loop *loop = NULL;
    FOR_EACH(known, loops) {
        loop = known->key == wanted.key ? known : loop;
    }
    if (!loop) {
        PUSH(loops, wanted);
        loop = &LAST(loops);
    }
    if (!loop->parts.count || LAST(&loop->parts).process != process)
        PUSH(&loop->parts, (struct loop_part){.process = process});
    return &LAST(&loop->parts);
}

/* Cudagraph trees record all that follows a changed graph again, so their groups share the cause of the first. */
static enum cause cause_in_trees(const struct process *process, enum trend trend)
{
    FOR_EACH(group, &process->history.groups) {
        enum cause cause = (*group)->by_cudagraph_trees && trend_of(process, *group) == trend
                               ? cause_of_group(process, *group)
                               : CAUSE_UNKNOWN;
        if (cause != CAUSE_UNKNOWN)
            return cause;
    }
    return CAUSE_UNKNOWN;
}

static void add_process(loop_list *loops, struct process *process, enum trend trend)
{
    enum cause shared_cause = cause_in_trees(process, trend);
    bool trees_go_on = false;
    FOR_EACH(group, &process->history.groups) {
        trees_go_on |= (*group)->by_cudagraph_trees && trend_of(process, *group) == TREND_ONGOING;
    }
    FOR_EACH(entry, &process->history.groups) {
        const struct group *group = *entry;
        bool trees = group->by_cudagraph_trees;
        struct loop loop = {.cause = cause_of_group(process, group), .by_cudagraph_trees = trees};
        if (trees && (loop.cause == CAUSE_UNKNOWN || group->in_backward) && shared_cause != CAUSE_UNKNOWN)
            loop.cause = shared_cause;
        /* While the trees go on recording, a group of theirs that does so less often is part of the same loop. */
        bool drawn_in =
            trees && trees_go_on && loop.cause == shared_cause && is_past_warm_up(process, LAST(&group->recordings));
        if ((drawn_in ? TREND_ONGOING : trend_of(process, group)) != trend ||
            (trees && trees_go_on && trend != TREND_ONGOING))
            continue;
        struct place place = place_of_recording(process, group->recordings.items[0]);
        loop.key = trees ? loop.cause : mix(mix(loop.cause, hash_string(place.file)), place.line);
        struct loop_part *part = part_for(loops, loop, process);
        FOR_EACH(recording, &group->recordings) {
            PUSH(&part->recordings, *recording);
        }
    }
}

loop_list find_loops(const struct job *job, enum trend trend)
{
    loop_list loops = {0};
    FOR_EACH(process, &job->processes) {
        add_process(&loops, *process, trend);
    }
    FOR_EACH(loop, &loops) {
        FOR_EACH(part, &loop->parts) {
            SORT(&part->recordings, by_id);
            if (!loop->worst || part->recordings.count > loop->worst->recordings.count)
                loop->worst = part;
        }
    }
    return loops;
}

void release_loops(loop_list *loops)
{
    FOR_EACH(loop, loops) {
        FOR_EACH(part, &loop->parts) {
            RELEASE(&part->recordings);
        }
        RELEASE(&loop->parts);
    }
    RELEASE(loops);
}

struct finding *report_loop(finding_list *findings, enum rule_id rule, const struct loop *loop)
{
    struct finding *finding = finding_add(findings, rule, cause_name(loop->cause));
    FOR_EACH(part, &loop->parts) {
        finding_include(finding, part->process);
        FOR_EACH(recording, &part->recordings) {
            PUSH(&finding->steps, (*recording)->step);
        }
        make_set(&finding->steps);
    }
    finding->key = loop->key;
    finding->weight[0] = loop->worst->recordings.count;
    finding_figure(finding, "recordings", loop->worst->recordings.count);
    return finding;
}

static void tell_cost(struct finding *finding, const struct loop *loop)
{
    const struct loop_part *part = loop->worst;
    const struct recording *first = part->recordings.items[0];
    uint64_t device_bytes = 0, host_bytes = 0, idle = 0;
    uint64_t cost = 0, stall = 0, alive = 0, start = loop->by_cudagraph_trees ? first->stall_began : first->time;
    FOR_EACH(recording, &part->recordings) {
        cost += (*recording)->cost;
        stall += (*recording)->stall;
        idle += (*recording)->idle_nanoseconds / 1000;
        if (!is_alive_at_end(part->process, *recording))
            continue;
        alive++;
        device_bytes += (*recording)->device_bytes;
        host_bytes += (*recording)->host_bytes;
    }
    uint64_t span = part->process->last_launch_time - MIN(start, part->process->last_launch_time);
    finding_line(finding, "cost", "%s, or %s of the time since the first%s", as_duration(stall),
                 as_percent(stall, span), stall > cost ? format(" (%s of it capturing)", as_duration(cost)) : "");
    if (part->process->history.gpu.was_on) {
        finding_line(finding, "", "the GPU ran no graph for %s of that", as_duration(idle));
        finding_figure(finding, "gpu_idle_microseconds", idle);
    }
    finding_line(finding, "", "%s alive, holding %s on the device and %s on the host", counted(alive, "executable"),
                 as_bytes(device_bytes), as_bytes(host_bytes));
    finding_figure(finding, "executable_device_bytes", device_bytes);
    finding_figure(finding, "executable_host_bytes", host_bytes);
    finding_figure(finding, "stall_microseconds", stall);
    finding_figure(finding, "capture_microseconds", cost);
    finding_figure(finding, "executables_alive", alive);
    const char *steps = name_steps(&finding->steps);
    if (loop->parts.count > 1 || part->process->world_size > 1)
        finding_line(finding, "when", "%s, on any rank; one rank that records stalls the rest", steps);
    else
        finding_line(finding, "when", "%s", steps);
}

static void tell_places(struct finding *finding, const struct loop_part *part)
{
    struct place shown[MOST_PLACES];
    size_t count = 0;
    uint64_t newest_group = 0;
    FOR_EACH(entry, &part->recordings) {
        if ((*entry)->group->number <= newest_group || count == MOST_PLACES)
            continue;
        newest_group = (*entry)->group->number;
        struct place place = place_of_recording(part->process, *entry);
        bool repeated = false;
        for (size_t i = 0; i < count; i++)
            repeated |= same_place(shown[i], place);
        if (repeated)
            continue;
        finding_line(finding, count ? "" : "where", "%s", finding_cite(finding, "recorded", part->process, place));
        const char *callers = own_callers(part->process, (*entry)->stack, (*entry)->context);
        if (callers && !count)
            finding_line(finding, "", "  called from %s", callers);
        if ((*entry)->range)
            finding_line(finding, "", "  first in the range %s", (*entry)->range);
        shown[count++] = place;
    }
}

/* PyTorch's cudagraph trees keep every executable, and their user can do nothing about that. */
void tell_growing_cache(struct finding *finding, const struct loop *loop)
{
    const struct loop_part *part = loop->worst;
    FOR_EACH(recording, &part->recordings) {
        if (loop->by_cudagraph_trees || !is_alive_at_end(part->process, *recording))
            return;
    }
    finding_line(finding, "cache", "none of these executables is ever destroyed, so whatever keeps them only grows.");
    finding_line(finding, "", "Evict old ones, or keep one and change it with cudaGraphExecUpdate");
}

void tell_loop(struct finding *finding, const struct loop *loop)
{
    tell_cost(finding, loop);
    tell_places(finding, loop->worst);
    tell_cause(finding, loop);
}
