/* Turns the addresses that come with an instantiation into what the graph does with pools and with pinned memory. */
#include "handlers.h"

static void add_use(node_use_list *uses, const struct loader *loader, const struct capture *capture,
                    const struct body *body, uint64_t index, uint64_t address, enum access access)
{
    uint64_t clock = index < loader->captures.origins.count ? loader->captures.origins.items[index].clock : 0;
    const struct node *node = &body->nodes.items[index];
    if (clock && !node->may_not_run)
        PUSH(uses, (struct node_use){address, capture->tensor_events_before + clock - 1, index, access,
                                     !node->kernel || node->kernel->fills});
}

static void add_if_staged(struct loader *loader, struct recording *recording, const struct capture *capture,
                          const struct record_node_address *word)
{
    const struct segment *segment = blocks_segment_at(&loader->blocks, word->address);
    const struct node *node = &recording->body->nodes.items[word->node];
    if (node->shape.kind != NODE_COPY || word->offset != OFFSET_SOURCE || !segment ||
        segment->holding->account != ACCOUNT_PINNED || recording->body->orders_itself || recording->body->calls_host)
        return;
    uint32_t origin =
        word->node < loader->captures.origins.count ? loader->captures.origins.items[word->node].stack : 0;
    struct staged *staged = hazards_add_staged(&loader->process->host_hazards, word->address, node->shape.bytes,
                                               (struct site){origin ?: capture->stack, capture->stack});
    if (staged && (!recording->staged.count || LAST(&recording->staged) != staged))
        PUSH(&recording->staged, staged);
}

static void keep_origins(struct group *group, const struct captures *captures)
{
    group->origins.count = 0;
    FOR_EACH(origin, &captures->origins) {
        if (origin->stack && (!group->origins.count || LAST(&group->origins) != origin->stack))
            PUSH(&group->origins, origin->stack);
    }
    make_set(&group->origins);
}

/* Cudagraph trees keep their own account of their pool, and check it at each replay. */
void load_take_uses(struct loader *loader, struct recording *recording, struct capture *capture)
{
    const struct body *body = recording->body;
    if (!body || recording->group->by_cudagraph_trees || loader->process->lacks_python_stacks)
        return;
    node_use_list uses = {0};
    FOR_EACH(word, &loader->captures.addresses) {
        if (word->node >= body->nodes.count)
            continue;
        struct use use = node_use_at(&body->nodes.items[word->node], NULL, word->offset);
        if (use.trust == TRUST_CERTAIN)
            add_use(&uses, loader, capture, body, word->node, word->address, use.access);
        add_if_staged(loader, recording, capture, word);
    }
    FOR_EACH(operand, &loader->captures.operands) {
        if (operand->node < body->nodes.count)
            add_use(&uses, loader, capture, body, operand->node, operand->address, access_of(operand));
    }
    recording->pool_use = pool_use_of(recording, &uses, &capture->pool_blocks, &loader->pool_outputs, &loader->blocks);
    RELEASE(&uses);
    RELEASE(&capture->pool_blocks);
    keep_origins(recording->group, &loader->captures);
}
