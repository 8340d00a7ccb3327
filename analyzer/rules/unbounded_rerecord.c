#include "gate/gate.h"

#include "analysis/loops.h"
#include "support/words.h"

struct tempo {
    uint64_t recordings, steps_with_recordings, steps, launches; /* after warm-up */
    uint64_t first_half, second_half;
};

static struct tempo tempo_of(const struct loop_part *part)
{
    struct tempo tempo = {0};
    uint64_t first = 0, previous = 0, last = MAX(part->process->steps.step, LAST(&part->recordings)->step);
    FOR_EACH(entry, &part->recordings) {
        const struct recording *recording = *entry;
        if (!is_past_warm_up(part->process, recording))
            continue;
        first = first ? first : recording->step;
        tempo.recordings++;
        tempo.launches += recording->launches;
        tempo.steps_with_recordings += recording->step != previous;
        previous = recording->step;
        ++*(2 * recording->step > first + last ? &tempo.second_half : &tempo.first_half);
    }
    tempo.steps = last - MIN(last, first) + 1;
    return tempo;
}

static const char *headline_for(const struct tempo *tempo)
{
    uint64_t graphs = rounded_ratio(tempo->recordings, tempo->steps_with_recordings);
    uint64_t replays = rounded_ratio(tempo->launches, tempo->recordings);
    const char *how_often = 20 * tempo->steps_with_recordings >= 19 * tempo->steps
                                ? "at every step"
                                : format("in %s of steps", as_percent(tempo->steps_with_recordings, tempo->steps));
    return format("%s recorded again %s, and each recording is %s",
                  graphs > 1 ? format("%s graphs are", as_number(graphs)) : "a graph is", how_often,
                  replays > 1 ? format("replayed about %s times", as_number(replays))
                  : replays   ? "replayed once"
                              : "hardly ever replayed");
}

static const char *describe_trend(const struct tempo *tempo)
{
    if (5 * tempo->second_half >= 4 * tempo->first_half || 2 * tempo->steps_with_recordings < tempo->steps)
        return "with no sign of stopping";
    return format("slowing from %.1f to %.1f a step but not settling", 2.0 * tempo->first_half / tempo->steps,
                  2.0 * tempo->second_half / tempo->steps);
}

void check_unbounded_rerecord(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    loop_list loops = find_loops(job, TREND_ONGOING);
    FOR_EACH(loop, &loops) {
        struct finding *finding = report_loop(findings, RULE_unbounded_rerecord, loop);
        struct tempo tempo = tempo_of(loop->worst);
        finding->headline = headline_for(&tempo);
        finding_line(finding, "in", "%s: %s%s in %s, %s", name_processes(&finding->processes),
                     loop->parts.count > 1 || loop->worst->process->world_size > 1 ? "up to " : "",
                     counted(loop->worst->recordings.count, "recording"),
                     counted(loop->worst->process->steps.step, "step"), describe_trend(&tempo));
        tell_loop(finding, loop);
        tell_growing_cache(finding, loop);
    }
    release_loops(&loops);
}
