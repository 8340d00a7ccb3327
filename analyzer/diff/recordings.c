#include "recordings.h"

#include "bodies.h"
#include "load/second_pass.h"
#include "support/words.h"

#include <inttypes.h>

/* The model keeps the inputs of only the latest recordings, so these are copied as they pass. */
struct wanted_inputs {
    uint64_t ids[SIDES];
    input_list inputs[SIDES];
};

static void copy_inputs(void *state, const struct loader *loader, const struct record *record)
{
    struct wanted_inputs *wanted = state;
    FOR_EACH_SIDE(side)
    {
        if (record->tag != TAG_instantiate || record->instantiate.recording != wanted->ids[side])
            continue;
        const struct recording *recording = history_find(&loader->process->history, wanted->ids[side]);
        for (size_t i = 0; recording && i < recording->inputs.count; i++)
            PUSH(&wanted->inputs[side], recording->inputs.items[i]);
    }
}

static int by_slot(const void *a, const void *b)
{
    const struct input *left = a, *right = b;
    return ORDER(left->node, right->node) ?: ORDER(left->offset, right->offset);
}

static const char *name_input(const struct compared_recording *side, const struct input *input)
{
    const struct body *body = side->recording->body;
    int parameter = kernel_parameter_at(body->nodes.items[input->node].kernel, input->offset);
    return format("%s from %s%s, in %s%s", as_bytes(input->block_size),
                  place_name(place_of_stack(side->process, input->stack, input->context)),
                  input->trust == TRUST_CERTAIN ? "" : " (likely)",
                  parameter < 0 ? "" : format("argument %d of ", parameter + 1), name_node(body, input->node));
}

static void compare_inputs(struct difference *difference, const struct compared_recording pair[SIDES],
                           const input_list inputs[SIDES])
{
    const struct body *bodies[SIDES] = {pair[SIDE_A].recording->body, pair[SIDE_B].recording->body};
    alignment nodes = align_nodes(bodies);
    const struct input *input = inputs[SIDE_B].items, *end = input ? input + inputs[SIDE_B].count : NULL;
    FOR_EACH(node, &nodes) {
        for (; input != end && input->node == node->at[SIDE_B]; input++) {
            struct input slot = {.node = node->at[SIDE_A], .offset = input->offset};
            const struct input *old =
                node->at[SIDE_A] == NO_NODE || !inputs[SIDE_A].count
                    ? NULL
                    : bsearch(&slot, inputs[SIDE_A].items, inputs[SIDE_A].count, sizeof slot, by_slot);
            if (old && old->address != input->address)
                add_change(difference, name_input(&pair[SIDE_B], input), format("0x%" PRIx64, old->address),
                           format("0x%" PRIx64, input->address));
        }
    }
    RELEASE(&nodes);
}

static void compare_addresses(difference_list *list, const struct compared_recording pair[SIDES])
{
    struct wanted_inputs wanted = {.ids = {pair[SIDE_A].recording->id, pair[SIDE_B].recording->id}};
    process_watch(pair[SIDE_A].process, (struct watcher){.after = copy_inputs, .state = &wanted});
    struct difference difference = {.topic = TOPIC_ADDRESSES};
    SORT(&wanted.inputs[SIDE_A], by_slot);
    SORT(&wanted.inputs[SIDE_B], by_slot);
    compare_inputs(&difference, pair, wanted.inputs);
    if (difference.changes.count)
        difference.headline = format("%s at another address", counted(difference.changes.count, "input"));
    add_difference(list, difference);
    RELEASE(&wanted.inputs[SIDE_A]);
    RELEASE(&wanted.inputs[SIDE_B]);
}

difference_list compare_recordings(const struct compared_recording pair[SIDES])
{
    const struct body *bodies[SIDES];
    FOR_EACH_SIDE(side)
    {
        if (!(bodies[side] = pair[side].recording->body))
            fatal("the nodes of recording %" PRIu64 " are not in the trace", pair[side].recording->id);
    }
    difference_list list = {0};
    compare_bodies(&list, bodies, SIZE_MAX);
    compare_tensors(&list, pair[SIDE_A].recording->allocated, pair[SIDE_B].recording->allocated);
    if (pair[SIDE_A].process == pair[SIDE_B].process)
        compare_addresses(&list, pair);
    return list;
}
