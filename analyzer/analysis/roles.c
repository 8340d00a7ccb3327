#include "roles.h"

#include <limits.h>

const struct memory_role_name memory_roles[MEMORY_ROLE_COUNT] = {
#define ROLE_NAME(id, key, name) {key, name},
    MEMORY_ROLES(ROLE_NAME)};

struct keyed_total {
    uint64_t key;
    struct module_total total;
    UT_hash_handle hh;
};

/* A backward pass allocates activations' gradients too, which seldom have the size of a parameter. */
static enum memory_role role_from_stack(const struct inventory *inventory, const struct item *item,
                                        struct keyed_total *parameter_sizes)
{
    const struct frame *stack = frame_of(inventory->symbols, item->stack);
    bool in_backward =
        stack->in_backward || (!stack->python_frame && inventory->process->has_python_stacks && item->context);
    if (in_backward)
        return TABLE_FIND(parameter_sizes, item->size) ? USED_FOR_GRADIENTS : USED_FOR_ACTIVATIONS;
    return stack->optimizer_call ? USED_FOR_OPTIMIZER_STATE : stack->model_call ? USED_FOR_ACTIVATIONS : USED_FOR_OTHER;
}

/* MEMORY_ROLE_COUNT if neither its name nor its place tells. */
static enum memory_role known_role(const struct item *item)
{
    static const enum memory_role roles[] = {[TENSOR_PARAMETER] = USED_FOR_PARAMETERS,
                                             [TENSOR_GRADIENT] = USED_FOR_GRADIENTS,
                                             [TENSOR_BUFFER] = USED_FOR_BUFFERS,
                                             [TENSOR_OPTIMIZER_STATE] = USED_FOR_OPTIMIZER_STATE,
                                             [TENSOR_OF_MODULE] = USED_FOR_BUFFERS};
    const struct tensor_name *name = item->name;
    if (item->pool)
        return USED_FOR_GRAPH_POOLS;
    if (!name)
        return MEMORY_ROLE_COUNT;
    if (name->graph_depth && name->role >= TENSOR_OF_MODULE)
        return USED_FOR_ACTIVATIONS;
    return name->role != TENSOR_OTHER              ? roles[name->role]
           : strcasestr(name->path->text, "cache") ? USED_FOR_BUFFERS
                                                   : MEMORY_ROLE_COUNT;
}

/* model.layers.7.mlp.up.weight is of model.layers.*.mlp.up: a hundred equal layers make one row. */
static const char *module_of(const struct item *item)
{
    const char *member = item->name ? item->name->module : "", *dot = strrchr(member, '.');
    char module[PATH_MAX], *end = module;
    for (const char *at = member; dot && at < dot && end < module + sizeof module - 1;) {
        size_t digits = at > member && strchr(".[", at[-1]) ? strspn(at, "0123456789") : 0;
        *end++ = digits ? '*' : *at;
        at += digits ?: 1;
    }
    return format("%.*s", (int)(end - module), module);
}

static int by_bytes(const void *a, const void *b)
{
    const struct module_total *left = a, *right = b;
    return ORDER(right->bytes, left->bytes) ?: strcmp(left->module, right->module);
}

static void count(struct roles *roles, struct keyed_total **modules, const char *module, enum memory_role role,
                  uint64_t bytes)
{
    struct module_total *total = &TABLE_ENSURE(*modules, hash_string(module))->total;
    total->module = module;
    total->bytes += bytes;
    total->by_role[role] += bytes;
    roles->bytes += bytes;
    roles->by_role[role] += bytes;
}

struct roles roles_in(const struct inventory *inventory, uint64_t device)
{
    struct roles roles = {0};
    struct keyed_total *modules = NULL, *parameter_sizes = NULL;
    VECTOR(const struct item *) tensors = {0};
    const item_list *lists[] = {&inventory->tensors, &inventory->buffers};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH(item, lists[i]) {
            if (item->device == device && (lists[i] == &inventory->tensors || item->part == PART_TENSORS))
                PUSH(&tensors, item);
            if (known_role(item) == USED_FOR_PARAMETERS)
                TABLE_ENSURE(parameter_sizes, item->size);
        }
    }
    FOR_EACH(item, &tensors) {
        enum memory_role role = known_role(*item);
        roles.inferred_bytes += role == MEMORY_ROLE_COUNT ? (*item)->size : 0;
        count(&roles, &modules, module_of(*item),
              role == MEMORY_ROLE_COUNT ? role_from_stack(inventory, *item, parameter_sizes) : role, (*item)->size);
    }
    /* PyTorch's own figure also counts what it allocated unseen. */
    if (inventory->usage[device].allocated > roles.bytes)
        count(&roles, &modules, "", USED_FOR_OTHER, inventory->usage[device].allocated - roles.bytes);
    for (const struct keyed_total *module = modules; module; module = module->hh.next)
        PUSH(&roles.modules, module->total);
    SORT(&roles.modules, by_bytes);
    HASH_CLEAR(hh, modules);
    HASH_CLEAR(hh, parameter_sizes);
    RELEASE(&tensors);
    return roles;
}
