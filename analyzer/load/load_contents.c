/* Turns the addresses that come with an instantiation or an update into a recording's inputs and captured addresses. */
#include "handlers.h"

static bool is_in_focus(const struct loader *loader, const struct recording *recording)
{
    for (size_t i = 0; loader->focus && i < loader->focus->count; i++)
        if (loader->focus->items[i] == recording->id)
            return true;
    return false;
}

static const struct node *node_at(const struct body *body, uint64_t index)
{
    return body && index < body->nodes.count ? &body->nodes.items[index] : NULL;
}

/* `replacement` is the kernel that a node update put in, or NULL. */
static input_list list_inputs(struct loader *loader, const struct recording *recording, const struct body *body,
                              const struct kernel *replacement)
{
    input_list inputs = {0};
    enum trust least = is_in_focus(loader, recording) ? TRUST_NONE : TRUST_LIKELY;
    FOR_EACH(word, &loader->captures.addresses) {
        const struct node *node = node_at(body, word->node);
        if (!node)
            continue;
        struct use use = node_use_at(node, replacement, word->offset);
        if (use.trust >= least)
            PUSH(&inputs, (struct input){word->node, word->offset, use.trust, use.access, .address = word->address});
    }
    return inputs;
}

static struct site origin_of(const struct captures *captures, uint32_t node, struct site captured)
{
    uint32_t origin = node < captures->origins.count ? captures->origins.items[node].stack : 0;
    return origin ? (struct site){origin, captured.stack} : captured;
}

/* They are no inputs to compare recordings by, since the library's kernels hold the same addresses. */
static void add_operands(struct loader *loader, struct recording *recording, const struct capture *capture,
                         const struct body *body, struct site captured)
{
    const struct captures *captures = &loader->captures;
    input_list inputs = {0};
    FOR_EACH(operand, &captures->operands) {
        const struct node *node = node_at(body, operand->node);
        if (node && node->kernel)
            node->kernel->has_operands = true;
        if (node && !node->may_not_run)
            PUSH(&inputs, (struct input){operand->node, operand - captures->operands.items, TRUST_CERTAIN,
                                         access_of(operand), .address = operand->address});
    }
    captures_find_blocks(capture, &loader->blocks, &inputs);
    FOR_EACH(input, &inputs) {
        const struct record_node_operand *operand = &captures->operands.items[input->offset];
        struct address_history history = {.what = string_of(loader->symbols, operand->call),
                                          .operand = string_of(loader->symbols, operand->name),
                                          .trust = TRUST_CERTAIN,
                                          .captured = origin_of(captures, input->node, captured)};
        addresses_add(recording, input, history, &loader->blocks);
    }
    RELEASE(&inputs);
}

static void add_captured_addresses(struct loader *loader, struct recording *recording, const input_list *inputs,
                                   const struct body *body, const struct kernel *replacement, struct site captured)
{
    enum trust least = is_in_focus(loader, recording) ? TRUST_NONE : TRUST_CERTAIN;
    FOR_EACH(input, inputs) {
        const struct node *node = node_at(body, input->node);
        /* Only the device knows which branch ran, so an address in one proves nothing until there is a fault. */
        enum trust trust = node->may_not_run ? MIN(input->trust, TRUST_LIKELY) : input->trust;
        if (trust < least)
            continue;
        const struct kernel *kernel = replacement ? replacement : node->kernel;
        struct address_history history = {.kernel = kernel,
                                          .what = kernel ? kernel->short_name : node_name(node),
                                          .argument = kernel_parameter_at(kernel, input->offset) + 1,
                                          .trust = trust,
                                          .may_not_run = trust != input->trust,
                                          .captured = origin_of(&loader->captures, input->node, captured)};
        addresses_add(recording, input, history, &loader->blocks);
    }
}

static void add_collective_buffers(struct loader *loader, struct recording *recording, const struct capture *capture)
{
    input_list inputs = {0};
    FOR_EACH(buffer, &capture->collective_buffers) {
        PUSH(&inputs, (struct input){.node = UINT32_MAX, .trust = TRUST_CERTAIN, .address = buffer->address});
    }
    captures_find_blocks(capture, &loader->blocks, &inputs);
    for (size_t i = 0; i < inputs.count; i++) {
        const struct collective_buffer *buffer = &capture->collective_buffers.items[i];
        struct address_history history = {.what = buffer->call,
                                          .trust = TRUST_CERTAIN,
                                          .collective = true,
                                          .registration = buffer->registration,
                                          .captured = buffer->site};
        addresses_add(recording, &inputs.items[i], history, &loader->blocks);
    }
    RELEASE(&inputs);
}

input_list load_take_contents(struct loader *loader, struct recording *recording, const struct capture *capture,
                              const struct body *body, const struct kernel *replacement, uint32_t stack)
{
    recording->may_check_own_inputs =
        recording->group->by_cudagraph_trees || (loader->process->lacks_python_stacks && loader->process->has_tensors);
    input_list inputs = list_inputs(loader, recording, body, replacement);
    captures_find_blocks(capture, &loader->blocks, &inputs);
    struct site captured = capture ? (struct site){capture->stack, capture->context} : loader_site(loader, stack);
    add_operands(loader, recording, capture, body, captured);
    add_captured_addresses(loader, recording, &inputs, body, replacement, captured);
    if (capture)
        add_collective_buffers(loader, recording, capture);
    FOR_EACH(id, &loader->captures.children) {
        const struct capture *child = TABLE_FIND(loader->captures.by_id, *id);
        if (child)
            add_collective_buffers(loader, recording, child);
    }
    captures_drop_pending(&loader->captures);

    size_t kept = 0;
    FOR_EACH(input, &inputs) {
        if (input->block_serial && input->trust != TRUST_NONE)
            inputs.items[kept++] = *input;
    }
    inputs.count = kept;
    return inputs;
}

/* What a recording was given while its memory could not be known. */
struct deferred {
    uint64_t key;
    struct captures pending;
    struct capture capture;
    UT_hash_handle hh;
};

static void discard_deferred(struct loader *loader, uint64_t id)
{
    struct deferred *deferred = TABLE_FIND(loader->gap.deferred, id);
    if (!deferred)
        return;
    HASH_DEL(loader->gap.deferred, deferred);
    captures_release_pending(&deferred->pending);
    RELEASE(&deferred->capture.collective_buffers);
}

void load_lose_contents(struct loader *loader, struct recording *recording)
{
    discard_deferred(loader, recording->id);
    addresses_drop(recording, ALL_NODES);
    captures_drop_pending(&loader->captures);
    recording->lacks_addresses = true;
}

static void trade_pending(struct captures *a, struct captures *b)
{
    struct captures of_a = *a, of_b = *b;
    *a = (struct captures){of_a.by_id, of_a.open, of_b.addresses, of_b.operands, of_b.origins, of_b.children};
    *b = (struct captures){of_b.by_id, of_b.open, of_a.addresses, of_a.operands, of_a.origins, of_a.children};
}

void load_defer_contents(struct loader *loader, struct recording *recording, const struct capture *capture)
{
    discard_deferred(loader, recording->id);
    if ((recording->lacks_addresses = !recording->current_body))
        return captures_drop_pending(&loader->captures);
    struct deferred *deferred = TABLE_ENSURE(loader->gap.deferred, recording->id);
    trade_pending(&deferred->pending, &loader->captures);
    deferred->capture = (struct capture){.stack = recording->stack, .context = recording->context};
    for (size_t i = 0; capture && i < capture->collective_buffers.count; i++)
        PUSH(&deferred->capture.collective_buffers, capture->collective_buffers.items[i]);
}

void load_deferred_contents(struct loader *loader)
{
    while (loader->gap.deferred) {
        struct deferred *deferred = loader->gap.deferred;
        struct recording *recording = history_find(&loader->process->history, deferred->key);
        if (recording->launches_before_destroy == NEVER_DESTROYED) {
            trade_pending(&deferred->pending, &loader->captures);
            input_list inputs = load_take_contents(loader, recording, &deferred->capture, recording->current_body, NULL,
                                                   recording->stack);
            RELEASE(&inputs);
        }
        discard_deferred(loader, deferred->key);
    }
}

void load_release_gap(struct loader *loader)
{
    while (loader->gap.deferred)
        discard_deferred(loader, loader->gap.deferred->key);
}
