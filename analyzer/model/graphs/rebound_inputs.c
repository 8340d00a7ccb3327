#include "rebound_inputs.h"

enum { MOST_FOLLOWED = 1 << 12 };

static bool look_alike(const struct tensor_name *a, const struct tensor_name *b)
{
    return a->shape.is_known && a->type == b->type && a->shape.dimensions == b->shape.dimensions &&
           !memcmp(a->shape.sizes, b->shape.sizes, sizeof a->shape.sizes);
}

/* A name that goes back to an older tensor is being restored, as after torch.func.functional_call. */
static void note_other_tensor(struct rebound_input *input, const struct tensor_name *name, const struct block *block)
{
    if (input->position || block->serial <= input->serial || !look_alike(name, input->old_name))
        return;
    input->new_name = name;
    input->made = (struct site){block->stack, block->context};
}

void rebound_note_tensor(struct rebound_inputs *inputs, const struct tensor_name *name, const struct block *block)
{
    inputs->sees_captured_autograd |= block->of_graph && name->graph_depth;
    if (block->of_graph || strchr(name->path->text, '*'))
        return;
    const struct recording *user = addresses_user_of(block);
    struct rebound_input *input = TABLE_FIND(inputs->all, name->path->key);
    if (input && !user)
        note_other_tensor(input, name, block);
    if (!user || user->may_check_own_inputs ||
        (input ? input->serial == block->serial : HASH_COUNT(inputs->all) == MOST_FOLLOWED))
        return;
    input = TABLE_ENSURE(inputs->all, name->path->key);
    *input = (struct rebound_input){.key = input->key,
                                    .address = block->key,
                                    .serial = block->serial,
                                    .recording = user,
                                    .old_name = name,
                                    .is_weight = name->role == TENSOR_PARAMETER || name->role == TENSOR_BUFFER,
                                    .hh = input->hh};
}

/* A model's weight may be swapped for a while, as for an evaluation with averaged weights, so the walk must catch the
 * replay. A variable's old tensor that only autograd holds can never be reached again. */
static bool is_shown(const struct rebound_inputs *inputs, const struct rebound_input *input, struct walk_facts walk)
{
    if (!input->new_name || input->new_name->walk != walk.number || input->new_name->path->tensors != 1)
        return false;
    return input->is_weight ? walk.follows == input->recording
                            : walk.follows && walk.is_whole && inputs->sees_captured_autograd;
}

void rebound_end_walk(struct rebound_inputs *inputs, struct blocks *blocks, struct walk_facts walk)
{
    for (struct rebound_input *input = inputs->all; input; input = input->hh.next) {
        const struct block *old = input->new_name ? blocks_tensor_at(blocks, input->address) : NULL;
        if (!old || old->serial != input->serial || addresses_user_of(old) != input->recording)
            continue;
        input->has_other_name |= old->name && old->name->walk == walk.number;
        if (input->position || !is_shown(inputs, input, walk))
            continue;
        input->position = walk.position;
        input->replayed = (struct site){input->recording->last_launch.stack, input->recording->context};
        input->was_caught = walk.follows == input->recording;
    }
    inputs->sees_captured_autograd = false;
}

bool rebound_was_replayed(const struct rebound_input *input)
{
    return input->position && (input->is_weight || !input->has_other_name) &&
           (input->was_caught || input->recording->last_launch.position > input->position);
}
