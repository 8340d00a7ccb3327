/* The collectives of a steady step, with their types and sizes. */
#include "difference.h"

#include "model/nccl/nccl_names.h"
#include "support/words.h"

/* The calls that are alike but for their sizes. */
struct family {
    const char *name;
    struct series calls[SIDES], bytes[SIDES];
    bool reported;
};
typedef VECTOR(struct family) family_list;

static const char *name_family(const struct collective_use *use)
{
    const char *operation = nccl_operation_name(use->call, use->operation);
    return format("%s %s%s%s", use->call, nccl_type_name(use->type), operation ? format(" %s", operation) : "",
                  use->ranks ? format(" over %s", counted(use->ranks, "rank")) : "");
}

static struct family *family_of(family_list *families, const struct collective_use *use)
{
    const char *name = name_family(use);
    FOR_EACH(family, families) {
        if (!strcmp(family->name, name))
            return family;
    }
    PUSH(families, (struct family){.name = name});
    return &LAST(families);
}

static bool compare_calls(struct difference *difference, const struct profile pair[SIDES],
                          const struct collective_use *use)
{
    struct amount calls[SIDES];
    FOR_EACH_SIDE(side)
    {
        const struct collective_use *own = TABLE_FIND(pair[side].collectives, use->key);
        calls[side] = own ? per_step(&pair[side], &own->calls) : exactly(0);
    }
    if (!counts_differ(calls))
        return false;
    struct contrast *change =
        add_figures(difference, format("%s, %s", name_family(use), as_bytes(use->bytes)), calls, spell_count);
    change->weight *= (double)use->bytes;
    change->detail = format("%s B", as_number(use->bytes));
    return true;
}

/* Sizes that change from step to step, as those of experts' all-to-alls do, can be compared only in sum. */
static void compare_family(struct difference *difference, const struct profile pair[SIDES], const struct family *family)
{
    struct amount calls[SIDES], bytes[SIDES];
    FOR_EACH_SIDE(side)
    {
        calls[side] = per_step(&pair[side], &family->calls[side]);
        bytes[side] = per_step(&pair[side], &family->bytes[side]);
    }
    if (counts_differ(calls))
        add_figures(difference, format("%s, of varying size", family->name), calls, spell_count);
    else if (amounts_differ(bytes[SIDE_A], bytes[SIDE_B], VOLUME_TOLERANCE))
        add_figures(difference, format("%s, in all", family->name), bytes, spell_bytes);
}

void compare_collectives(difference_list *list, const struct profile pair[SIDES])
{
    struct difference difference = {.topic = TOPIC_COLLECTIVES};
    family_list families = {0};
    FOR_EACH_SIDE(side)
    {
        FOR_EACH_USE(use, pair[side].collectives)
        {
            struct family *family = family_of(&families, use);
            series_add(&family->calls[side], &use->calls, 1);
            series_add(&family->bytes[side], &use->calls, use->bytes);
            if (side == SIDE_A || !TABLE_FIND(pair[SIDE_A].collectives, use->key))
                family->reported |= compare_calls(&difference, pair, use);
        }
    }
    FOR_EACH(family, &families) {
        if (!family->reported)
            compare_family(&difference, pair, family);
    }
    RELEASE(&families);
    add_difference(list, difference);
}
