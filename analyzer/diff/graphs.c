/* The graphs of a steady step: how much of the work they hold, and how they are built. */
#include "bodies.h"

#include "analysis/loops.h"
#include "support/words.h"

enum { MOST_GRAPHS_COMPARED = 16 };

/* Graphs that differ only in their addresses and arguments. */
struct graph_kind {
    uint64_t signature;
    const struct graph_use *example;
    struct series launches;
};
typedef VECTOR(struct graph_kind) kind_list;

static void compare_count(struct difference *difference, const char *subject, struct amount a, struct amount b)
{
    struct amount counts[SIDES] = {a, b};
    if (counts_differ(counts))
        add_figures(difference, subject, counts, spell_count)->weight = -(double)difference->changes.count;
}

static struct amount nodes_per_step(const struct profile *profile, enum node_kind kind)
{
    struct series sum = {0};
    FOR_EACH_USE(graph, profile->graphs)
    {
        uint64_t nodes = 0;
        FOR_EACH(node, &graph->body->nodes) {
            nodes += node->shape.kind == kind;
        }
        series_add(&sum, &graph->launches, nodes);
    }
    return per_step(profile, &sum);
}

static void compare_totals(struct difference *difference, const struct profile *a, const struct profile *b)
{
    static const char *const nodes[] = {[NODE_KERNEL] = "kernels in graphs",
                                        [NODE_COPY] = "copies in graphs",
                                        [NODE_MEMSET] = "memsets in graphs",
                                        [NODE_HOST] = "host functions in graphs"};
    compare_count(difference, "new recordings", per_step(a, &a->recordings), per_step(b, &b->recordings));
    compare_count(difference, "graph launches", per_step(a, &a->launches), per_step(b, &b->launches));
    compare_count(difference, "graph updates", per_step(a, &a->updates), per_step(b, &b->updates));
    for (enum node_kind kind = 0; kind < COUNT_OF(nodes); kind++)
        compare_count(difference, nodes[kind], nodes_per_step(a, kind), nodes_per_step(b, kind));
    /* With no graphs and names on both sides, the list of kernels says it all. */
    if (a->graphs || b->graphs || a->lacks_kernel_names || b->lacks_kernel_names)
        compare_count(difference, "kernels outside graphs", batched_per_step(&a->eager_kernels, a->window),
                      batched_per_step(&b->eager_kernels, b->window));
}

static struct graph_kind *find_kind(const kind_list *kinds, uint64_t signature)
{
    FOR_EACH(kind, kinds) {
        if (kind->signature == signature)
            return kind;
    }
    return NULL;
}

static kind_list kinds_of(const struct profile *profile)
{
    kind_list kinds = {0};
    FOR_EACH_USE(graph, profile->graphs)
    {
        uint64_t signature = body_signature(graph->body);
        struct graph_kind *kind = find_kind(&kinds, signature);
        if (!kind) {
            PUSH(&kinds, (struct graph_kind){.signature = signature, .example = graph});
            kind = &LAST(&kinds);
        }
        series_add(&kind->launches, &graph->launches, 1);
    }
    return kinds;
}

/* The next graph, from `*at` on, that this side launches in most steps and the other side in none. */
static const struct graph_use *next_own_graph(const struct profile pair[SIDES], const kind_list kinds[SIDES],
                                              enum side side, size_t *at)
{
    while (*at < kinds[side].count) {
        const struct graph_kind *kind = &kinds[side].items[(*at)++];
        if (per_step(&pair[side], &kind->launches).low > 0 && !find_kind(&kinds[!side], kind->signature))
            return kind->example;
    }
    return NULL;
}

static void describe_graphs(struct difference *difference, const struct profile *b,
                            const struct graph_use *const graphs[SIDES])
{
    const struct body *bodies[SIDES] = {graphs[SIDE_A]->body, graphs[SIDE_B]->body};
    const char *name = format("graph at %s", place_name(place_of_recording(b->process, graphs[SIDE_B]->recording)));
    difference_list found = {0};
    compare_bodies(&found, bodies, 1);
    if (found.count && found.items[0].topic == TOPIC_STRUCTURE) {
        add_change(difference, format("%s: %s", name, found.items[0].headline),
                   counted(bodies[SIDE_A]->nodes.count, "node"), counted(bodies[SIDE_B]->nodes.count, "node"));
    } else if (found.count) {
        const struct contrast *first = found.items[0].changes.items;
        add_change(difference, format("%s: %s; %s", name, found.items[0].headline, first->subject),
                   first->values[SIDE_A], first->values[SIDE_B]);
    }
    release_differences(&found);
}

/* Graphs that have no match on the other side are paired in the order of their launches. */
static void compare_structure(struct difference *difference, const struct profile pair[SIDES])
{
    kind_list kinds[SIDES] = {kinds_of(&pair[SIDE_A]), kinds_of(&pair[SIDE_B])};
    size_t at[SIDES] = {0};
    for (int compared = 0; compared < MOST_GRAPHS_COMPARED; compared++) {
        const struct graph_use *graphs[SIDES];
        FOR_EACH_SIDE(side)
        {
            graphs[side] = next_own_graph(pair, kinds, side, &at[side]);
        }
        if (!graphs[SIDE_A] || !graphs[SIDE_B])
            break;
        describe_graphs(difference, &pair[SIDE_B], graphs);
    }
    RELEASE(&kinds[SIDE_A]);
    RELEASE(&kinds[SIDE_B]);
}

void compare_graphs(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_GRAPHS};
    compare_totals(&difference, &pair[SIDE_A], &pair[SIDE_B]);
    compare_structure(&difference, pair);
    if (difference.changes.count && !pair[SIDE_A].graphs != !pair[SIDE_B].graphs)
        difference.headline = format("only %s runs CUDA graphs", pair[SIDE_A].graphs ? "A" : "B");
    add_difference(list, difference);
}
