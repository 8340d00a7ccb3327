#include "kernel_identity.h"

#include "model/code/demangle.h"

enum { MOST_PARTS = 12 };

static const struct {
    enum trait_subject subject;
    const char *value, *parts[MOST_PARTS + 1];
} traits_known[] = {
#define TRAIT(subject, value, ...) {TRAIT_##subject, value, {__VA_ARGS__}},
    KERNEL_TRAITS(TRAIT)};

const char *name_traits(unsigned traits, enum trait_subject subject)
{
    const char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(traits_known); i++)
        if (traits >> i & 1 && traits_known[i].subject == subject)
            text = text ? format("%s and %s", text, traits_known[i].value) : traits_known[i].value;
    return text;
}

/* cuBLAS wraps many kernels in one template, whose argument is the real name: cutlass::Kernel2<cutlass_80_...> */
static const char *short_name(const char *mangled, const char *name)
{
    const char *inner = strstr(name, "<cutlass_");
    if (inner)
        return format("%.*s", (int)strcspn(inner + 1, "<>,"), inner + 1);
    return starts_with(mangled, "_Z") ? shorten_name(mangled) : mangled;
}

const struct kernel_identity *kernel_identity(const char *mangled, uint64_t key)
{
    static struct kernel_identity *known;
    struct kernel_identity *identity = TABLE_ENSURE(known, key);
    if (identity->name)
        return identity;
    identity->name = full_name(mangled);
    identity->hash = hash_string(identity->name);
    identity->label = *mangled ? short_name(mangled, identity->name) : "an unnamed kernel";
    unsigned unsaid = 0;
    for (size_t i = 0; i < COUNT_OF(traits_known); i++) {
        identity->traits |= (unsigned)contains_any(identity->name, traits_known[i].parts) << i;
        unsaid |= (unsigned)!contains_any(identity->label, traits_known[i].parts) << i;
    }
    const char *types = name_traits(identity->traits & unsaid, TRAIT_PRECISION);
    identity->label = types ? format("%s [%s]", identity->label, types) : identity->label;
    return identity;
}
