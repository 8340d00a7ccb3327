/* The kernels of a steady step, wherever they run, and the changes to the program that their names give away. */
#include "difference.h"

#include "support/words.h"

/* The traits of each side's steady kernels, and of those kernels that differ. */
struct traits {
    unsigned all[SIDES], changed[SIDES];
};

struct tally {
    uint64_t only[SIDES], recounted;
};

static void compare_kernel(struct difference *difference, const struct profile pair[SIDES],
                           const struct kernel_identity *kernel, struct traits *traits, struct tally *tally)
{
    struct amount counts[SIDES];
    bool ever[SIDES], steady[SIDES];
    FOR_EACH_SIDE(side)
    {
        const struct kernel_use *use = TABLE_FIND(pair[side].kernels, kernel->hash);
        counts[side] = use ? launches_per_step(&pair[side], use) : exactly(0);
        ever[side] = use;
        steady[side] = counts[side].usual >= COUNT_IN_MOST_STEPS;
        traits->all[side] |= steady[side] ? kernel->traits : 0;
    }
    bool one_sided = (steady[SIDE_A] && !ever[SIDE_B]) || (steady[SIDE_B] && !ever[SIDE_A]);
    if (!one_sided && !counts_differ(counts))
        return;
    add_figures(difference, kernel->label, counts, spell_count)->detail = kernel->name;
    if (steady[SIDE_A] && steady[SIDE_B])
        tally->recounted++;
    else
        tally->only[steady[SIDE_B]]++;
    traits->changed[counts[SIDE_B].usual > counts[SIDE_A].usual] |= kernel->traits;
}

static const char *summarize(const struct tally *tally)
{
    const char *text = NULL;
    const struct {
        uint64_t count;
        const char *words;
    } parts[] = {{tally->only[SIDE_A], "only in A"},
                 {tally->only[SIDE_B], "only in B"},
                 {tally->recounted, "more or less often"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count && text)
            text = format("%s, %s %s", text, as_number(parts[i].count), parts[i].words);
        else if (parts[i].count)
            text = format("%s %s %s", counted(parts[i].count, "kernel"), parts[i].count == 1 ? "runs" : "run",
                          parts[i].words);
    }
    return text;
}

static const char *precision_of(const struct traits *traits, enum side side)
{
    return name_traits(traits->all[side], TRAIT_PRECISION) ?: "fp32";
}

/* Plain attention has no kernel of its own. Its sign is a softmax that comes as the fused kernels go. */
static const char *attention_of(const struct traits *traits, enum side side)
{
    const char *fused = name_traits(traits->all[side], TRAIT_ATTENTION);
    if (fused)
        return format("fused (%s)", fused);
    return name_traits(traits->changed[side], TRAIT_SOFTMAX) ? "plain (matrix products and a softmax)" : "none fused";
}

static const char *compiler_of(const struct traits *traits, enum side side)
{
    return name_traits(traits->all[side], TRAIT_COMPILER) ? "torch.compile on" : "torch.compile off";
}

static void compare_traits(difference_list *list, const struct traits *traits)
{
    static const struct {
        enum topic topic;
        enum trait_subject subject;
        const char *(*describe)(const struct traits *, enum side);
    } readings[] = {{TOPIC_PRECISION, TRAIT_PRECISION, precision_of},
                    {TOPIC_ATTENTION, TRAIT_ATTENTION, attention_of},
                    {TOPIC_COMPILE, TRAIT_COMPILER, compiler_of}};
    unsigned in_one = traits->all[SIDE_A] ^ traits->all[SIDE_B];
    for (size_t i = 0; i < COUNT_OF(readings); i++)
        if (name_traits(in_one & (traits->changed[SIDE_A] | traits->changed[SIDE_B]), readings[i].subject))
            add_difference(
                list, (struct difference){.topic = readings[i].topic,
                                          .headline = format("%s in A, %s in B", readings[i].describe(traits, SIDE_A),
                                                             readings[i].describe(traits, SIDE_B))});
}

/* Where one side has no names for the kernels outside graphs, all of the other's would seem to be its own. */
static void drop_kernels_outside_graphs(const struct profile pair[SIDES])
{
    FOR_EACH_SIDE(side)
    {
        FOR_EACH_USE(use, pair[side].kernels)
        {
            use->outside = (struct batched){0};
        }
    }
}

void compare_kernels(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_KERNELS};
    struct traits traits = {0};
    struct tally tally = {0};
    bool lacks_names = pair[SIDE_A].lacks_kernel_names || pair[SIDE_B].lacks_kernel_names;
    if (lacks_names)
        drop_kernels_outside_graphs(pair);
    FOR_EACH_SIDE(side)
    {
        FOR_EACH_USE(use, pair[side].kernels)
        {
            if (side == SIDE_A || !TABLE_FIND(pair[SIDE_A].kernels, use->key))
                compare_kernel(&difference, pair, use->kernel, &traits, &tally);
        }
    }
    difference.headline = summarize(&tally);
    add_difference(list, difference);
    if (!lacks_names)
        compare_traits(list, &traits);
}
