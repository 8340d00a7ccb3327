#include "loop_evidence.h"

#include "model/graphs/compare.h"
#include "support/words.h"

static recording_list evidence_for(const struct loop *loop)
{
    recording_list evidence = {0};
    const struct loop_part *part = loop->worst;
    /* The best that there is: made after warm-up, and different in a way that another layer would not be. */
    for (int strictness = 2; strictness >= 0 && !evidence.count; strictness--) {
        FOR_EACH(entry, &part->recordings) {
            if (cause_of_recording(*entry) == loop->cause && (*entry)->compared_with &&
                (strictness < 1 || is_past_warm_up(part->process, *entry)) &&
                (strictness < 2 || (*entry)->relation != RELATION_OTHER_INPUT))
                PUSH(&evidence, *entry);
        }
    }
    return evidence;
}

static void tell_example(struct finding *finding, const recording_list *evidence)
{
    if (!evidence->count)
        return;
    const struct recording *example = LAST(evidence);
    finding_line(finding, "", "in recording %s, against %s: %s", as_number(example->id),
                 as_number(example->compared_with->id), describe_difference(example));
}

static void tell_shape(struct finding *finding, const struct loop *loop, const recording_list *evidence)
{
    uint64_t scalars = 0;
    FOR_EACH(recording, evidence) {
        scalars += (*recording)->relation == RELATION_SCALAR;
    }
    /* In compiled code a scalar that forces a recording is a size. In a capture by hand it can be anything. */
    bool only_a_value = 2 * scalars > evidence->count && !loop->by_cudagraph_trees;
    finding_line(finding, "cause", "%s",
                 only_a_value ? "a number that is passed by value keeps changing"
                              : "their shapes keep changing, and each new shape needs a recording of its own");
    tell_example(finding, evidence);
    if (only_a_value)
        finding_line(finding, "help", "keep the number in device memory, update it there, and replay one graph");
    else
        finding_line(finding, "help", "pad inputs to a few fixed sizes%s",
                     loop->by_cudagraph_trees ? "" : ", and keep one graph for each");
}

static void tell_unknown(struct finding *finding, const struct loop *loop)
{
    uint64_t unreadable = 0;
    FOR_EACH(recording, &loop->worst->recordings) {
        unreadable += (*recording)->relation == RELATION_UNREADABLE;
    }
    if (2 * unreadable > loop->worst->recordings.count) {
        finding_line(finding, "cause", "unknown: the graphs' contents could not be read");
        finding_line(finding, "note", "kernel arguments need a driver for CUDA 12.4 or later, and an undamaged trace");
        return;
    }
    finding_line(finding, "cause", "unknown: the kernels, the shapes and the inputs that can be read are the same");
    finding_line(finding, "note",
                 "cudagraph trees also record for each new order of compiled calls, and for each new set");
    finding_line(finding, "", "of outputs that are still alive; TORCH_LOGS=cudagraphs prints PyTorch's own reason");
}

void tell_cause(struct finding *finding, const struct loop *loop)
{
    recording_list evidence = evidence_for(loop);
    if (loop->cause == CAUSE_MOVED_INPUT) {
        tell_moved_inputs(finding, loop, &evidence);
    } else if (loop->cause == CAUSE_SHAPE) {
        tell_shape(finding, loop, &evidence);
    } else if (loop->cause == CAUSE_IDENTICAL) {
        finding_line(finding, "cause", "nothing differs: same kernels, same shapes, same inputs");
        finding_line(finding, "help", "capture once, keep the graph, and replay it");
    } else if (loop->cause == CAUSE_STRUCTURE) {
        finding_line(finding, "cause", "the work itself keeps changing: the recordings hold different kernels");
        tell_example(finding, &evidence);
        finding_line(finding, "help", "capture the part that stays the same once, and run the rest outside the graph");
    } else {
        tell_unknown(finding, loop);
    }
    RELEASE(&evidence);
}
