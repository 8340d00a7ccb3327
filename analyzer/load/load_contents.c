/* Turns the addresses that come with an instantiation or an update into a recording's inputs and holds. */
#include "loader.h"

static bool is_in_focus(const struct replay *replay, const struct recording *recording)
{
    for (size_t i = 0; replay->focus && i < replay->focus->count; i++)
        if (replay->focus->items[i] == recording->id)
            return true;
    return false;
}

static const struct node *node_at(const struct body *body, uint64_t index)
{
    return body && index < body->nodes.count ? &body->nodes.items[index] : NULL;
}

/* `replacement` is the kernel that a node update put in, or NULL. */
static input_list list_inputs(struct replay *replay, const struct recording *recording, const struct body *body,
                              const struct kernel *replacement)
{
    input_list inputs = {0};
    enum trust least = is_in_focus(replay, recording) ? TRUST_NONE : TRUST_LIKELY;
    FOR_EACH(word, &replay->captures.addresses) {
        const struct node *node = node_at(body, word->node);
        if (!node)
            continue;
        enum trust trust = node->shape.kind != NODE_KERNEL
                               ? TRUST_CERTAIN
                               : kernel_trust_at(replacement ? replacement : node->kernel, word->offset);
        if (trust >= least)
            PUSH(&inputs,
                 (struct input){.node = word->node, .offset = word->offset, .trust = trust, .address = word->address});
    }
    return inputs;
}

static void add_holds(struct replay *replay, struct recording *recording, const input_list *inputs,
                      const struct body *body, const struct kernel *replacement, struct site captured)
{
    enum trust least = is_in_focus(replay, recording) ? TRUST_NONE : TRUST_CERTAIN;
    const struct captures *captures = &replay->captures;
    FOR_EACH(input, inputs) {
        const struct node *node = node_at(body, input->node);
        /* Only the device knows which branch ran, so an address in one proves nothing until there is a fault. */
        enum trust trust = node->may_not_run ? MIN(input->trust, TRUST_LIKELY) : input->trust;
        if (trust < least)
            continue;
        const struct kernel *kernel = replacement ? replacement : node->kernel;
        uint32_t origin = input->node < captures->origins.count ? captures->origins.items[input->node] : 0;
        struct story story = {.kernel = kernel,
                              .what = kernel ? kernel->short_name : node_name(node),
                              .argument = kernel_parameter_at(kernel, input->offset) + 1,
                              .trust = trust,
                              .may_not_run = trust != input->trust,
                              .captured = origin ? (struct site){origin, captured.stack} : captured};
        holds_add(recording, input, story, &replay->blocks);
    }
}

static void hold_collectives(struct replay *replay, struct recording *recording, const struct capture *capture)
{
    input_list inputs = {0};
    FOR_EACH(buffer, &capture->collective_buffers) {
        PUSH(&inputs, (struct input){.node = UINT32_MAX, .trust = TRUST_CERTAIN, .address = buffer->address});
    }
    captures_find_blocks(capture, &replay->blocks, &inputs);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct collective_buffer *buffer = &capture->collective_buffers.items[i];
        struct story story = {
            .what = buffer->call, .trust = TRUST_CERTAIN, .collective = true, .captured = buffer->site};
        holds_add(recording, &inputs.items[i], story, &replay->blocks);
    }
    RELEASE(&inputs);
}

input_list replay_take_contents(struct replay *replay, struct recording *recording, const struct capture *capture,
                                const struct body *body, const struct kernel *replacement, uint32_t stack)
{
    input_list inputs = list_inputs(replay, recording, body, replacement);
    captures_find_blocks(capture, &replay->blocks, &inputs);
    add_holds(replay, recording, &inputs, body, replacement,
              capture ? (struct site){capture->stack, capture->context} : replay_site(replay, stack));
    if (capture)
        hold_collectives(replay, recording, capture);
    captures_drop_pending(&replay->captures);

    size_t kept = 0;
    FOR_EACH(input, &inputs) {
        if (input->block_serial && input->trust != TRUST_NONE)
            inputs.items[kept++] = *input;
    }
    inputs.count = kept;
    return inputs;
}
