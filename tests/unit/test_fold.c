#include "unit.h"

#include "made_up.h"

enum { RANKS = 8, SIGHTINGS = 24 };

static uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return (*seed = mix(*seed, 1)) % limit;
}

static void assert_same(const struct finding *a, const struct finding *b)
{
    assert_int_equal(a->key, b->key);
    assert_ptr_equal(a->speaker, b->speaker);
    assert_int_equal(a->weight[0], b->weight[0]);
    assert_int_equal(a->processes.count, b->processes.count);
    assert_memory_equal(a->processes.items, b->processes.items, a->processes.count * sizeof *a->processes.items);
    assert_int_equal(a->steps.count, b->steps.count);
    assert_memory_equal(a->steps.items, b->steps.items, a->steps.count * sizeof *a->steps.items);
}

static void fold_all(struct finding_set *into, struct finding_set *from)
{
    finding_list findings = take_findings(from);
    FOR_EACH(finding, &findings) {
        fold_finding(into, *finding);
    }
    RELEASE(&findings);
}

TEST(folding_each_node_first_gives_the_same_findings)
{
    struct process *processes[RANKS];
    for (long rank = 0; rank < RANKS; rank++)
        (processes[rank] = new_process())->rank = rank;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct finding_set whole = {0}, nodes[3] = {0}, merged = {0};
        for (size_t i = 0; i < SIGHTINGS; i++) {
            uint64_t rank = i * RANKS / SIGHTINGS, step = random_below(&seed, 20);
            struct finding finding = {.speaker = processes[rank], .steps = {&step, 1, 1}};
            finding.key = random_below(&seed, 4);
            finding.weight[0] = random_below(&seed, 3);
            fold_finding(&whole, &finding);
            fold_finding(&nodes[mix(round, rank) % COUNT_OF(nodes)], &finding);
        }
        for (size_t node = 0; node < COUNT_OF(nodes); node++)
            fold_all(&merged, &nodes[node]);
        finding_list expected = take_findings(&whole), found = take_findings(&merged);
        assert_int_equal(found.count, expected.count);
        for (size_t i = 0; i < MIN(found.count, expected.count); i++)
            assert_same(found.items[i], expected.items[i]);
        RELEASE(&expected);
        RELEASE(&found);
    }
}

TEST(the_heaviest_speaks_and_among_equals_the_lowest_rank)
{
    const uint64_t weights[] = {1, 5, 5, 2};
    struct finding_set set = {0};
    const struct finding *folded = NULL;
    for (long rank = COUNT_OF(weights) - 1; rank >= 0; rank--) {
        struct finding *finding = new_finding(new_process());
        finding->speaker->rank = rank;
        finding->weight[0] = weights[rank];
        PUSH(&finding->figures, (struct figure){{.key = "bytes"}, 100 + rank});
        folded = fold_finding(&set, finding);
    }
    finding_list findings = take_findings(&set);
    assert_int_equal(findings.count, 1);
    assert_int_equal(figure_value(&folded->figures, "bytes"), 101);
    assert_string_equal(name_processes(&folded->processes), "ranks 0-3");
    RELEASE(&findings);
}
