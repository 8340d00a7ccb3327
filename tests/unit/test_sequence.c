/* Leaping over the repeats of a sequence must give what walking through them does. */
#include "unit.h"

#include "analyzer/model/nccl/outline.c"
#include "model/nccl/nccl_names.h"
#include "model/nccl/sequence.h"
#include "support/base.h"

enum { ROUNDS = 24, KINDS_OF_CALL = 3, PHRASES = 2, LOOPS = 4, LONGEST_TURN = 5, MOST_TURNS = 3000 };

struct sample {
    struct sequence sequence;
    VECTOR(struct issue) plain;
};

static uint64_t below(uint64_t *state, uint64_t bound)
{
    return mix(mix(0, ++*state), 0) % bound;
}

static void add_token(struct sample *sample, uint64_t token, bool spells_phrases_out)
{
    if (token >= PHRASES) {
        PUSH(&sample->plain, (struct issue){token % KINDS_OF_CALL, token});
        return sequence_add_call(&sample->sequence, LAST(&sample->plain));
    }
    FOR_EACH(issue, &sample->sequence.call_lists.items[token].issues) {
        PUSH(&sample->plain, *issue);
        if (spells_phrases_out)
            sequence_add_call(&sample->sequence, *issue);
    }
    if (!spells_phrases_out)
        sequence_add_call_list(&sample->sequence, token);
}

/* Some loops, one after another. The loop with the index `longer` makes one more turn. */
static struct sample make_sample(uint64_t seed, uint64_t longer, bool spells_phrases_out)
{
    struct sample sample = {0};
    for (uint64_t call = 0; call < KINDS_OF_CALL; call++)
        PUSH(&sample.sequence.calls, (struct call){.name = "call", .signature = mix(0, call)});
    for (uint64_t i = 0; i < PHRASES; i++) {
        PUSH(&sample.sequence.call_lists, (struct call_list){.signature = i + 1});
        for (uint64_t k = 0; k < 2 + i; k++)
            PUSH(&LAST(&sample.sequence.call_lists).issues, (struct issue){k, 100 + 10 * i + k});
    }
    for (uint64_t loop = 0; loop < LOOPS; loop++) {
        uint64_t turn[LONGEST_TURN], length = 1 + below(&seed, LONGEST_TURN), turns = below(&seed, MOST_TURNS);
        for (uint64_t i = 0; i < length; i++)
            turn[i] = below(&seed, 8);
        for (uint64_t i = 0; i < (turns + (loop == longer)) * length; i++)
            add_token(&sample, turn[i % length], spells_phrases_out);
    }
    sequence_finish(&sample.sequence);
    return sample;
}

static void release_sample(struct sample *sample)
{
    FOR_EACH(call_list, &sample->sequence.call_lists) {
        RELEASE(&call_list->issues);
    }
    RELEASE(&sample->sequence.call_lists);
    RELEASE(&sample->sequence.calls);
    RELEASE(&sample->sequence.code);
    RELEASE(&sample->plain);
}

TEST(any_call_is_found)
{
    for (uint64_t round = 0, seed = 0; round < ROUNDS; round++) {
        struct sample sample = make_sample(round << 32, LOOPS, false);
        struct issue issue;
        for (int i = 0; i < 20; i++) {
            uint64_t index = below(&seed, sample.plain.count);
            assert_true(sequence_at(&sample.sequence, index, &issue) && same(&issue, &sample.plain.items[index]));
        }
        assert_false(sequence_at(&sample.sequence, sample.plain.count, &issue));
        release_sample(&sample);
    }
}

TEST(the_first_difference_is_found)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct sample a = make_sample(round << 32, LOOPS, false),
                      b = make_sample(round << 32, round % LOOPS, round % 3);
        uint64_t at = 0;
        while (at < a.plain.count && same(&a.plain.items[at], &b.plain.items[at]))
            at++;
        assert_int_equal(first_difference(&a.sequence, &b.sequence, UINT64_MAX), at < a.plain.count ? at : UINT64_MAX);
        release_sample(&a);
        release_sample(&b);
    }
}

TEST(an_outline_spells_the_sequence)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct sample sample = make_sample(round << 32, LOOPS, false);
        outline call_blocks = outline_of(&sample.sequence, 0, SIZE_MAX);
        uint64_t at = 0;
        FOR_EACH(call_block, &call_blocks) {
            assert_int_equal(call_block->first, at);
            for (uint64_t i = 0; i < call_block->times * call_block->issues.count; i++)
                assert_true(same(&call_block->issues.items[i % call_block->issues.count], &sample.plain.items[at++]));
        }
        assert_int_equal(at, sample.plain.count);
        release_outline(&call_blocks);
        release_sample(&sample);
    }
}
