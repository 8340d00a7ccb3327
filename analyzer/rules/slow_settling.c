#include "gate/gate.h"

#include "analysis/loops.h"
#include "support/words.h"

static void report(finding_list *findings, const struct loop *loop)
{
    struct finding *finding = report_loop(findings, RULE_slow_settling, loop);
    const struct loop_part *part = loop->worst;
    uint64_t retired = 0, launches = 0, steps = MAX(part->process->steps.step, 1);
    FOR_EACH(recording, &part->recordings) {
        retired += is_retired(*recording);
        launches += (*recording)->launches;
    }
    finding_figure(finding, "retired_recordings", retired);
    finding->headline = format("recording went on until step %s and made %s, where a step launches %s",
                               as_number(LAST(&finding->steps)), counted(part->recordings.count, "graph"),
                               as_number(MAX(rounded_ratio(launches, steps), 1)));
    finding_line(finding, "in", "%s: %s; %s of the graphs never ran again once recording stopped",
                 name_processes(&finding->processes), counted(steps, "step"), as_number(retired));
    if (retired == part->recordings.count && loop->by_cudagraph_trees)
        finding_line(finding, "note", "none of these graphs ran again: PyTorch gives up on a function after too many");
    tell_loop(finding, loop);
}

void check_slow_settling(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    loop_list loops = find_loops(job, TREND_SLOW);
    FOR_EACH(loop, &loops) {
        report(findings, loop);
    }
    release_loops(&loops);
}
