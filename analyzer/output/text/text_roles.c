#include "text.h"

#include "analysis/roles.h"
#include "columns.h"
#include "support/words.h"

#include <stdio.h>

enum { MOST_MODULES = 8 };

static const char *bytes_or_blank(uint64_t bytes)
{
    return bytes ? as_bytes(bytes) : "";
}

static void add_module(struct columns *table, const struct module_total *module)
{
    const uint64_t *by_role = module->by_role;
    ADD_ROW(table, *module->module ? module->module : "(of no known module)", as_bytes(module->bytes),
            bytes_or_blank(by_role[USED_FOR_PARAMETERS]), bytes_or_blank(by_role[USED_FOR_GRADIENTS]),
            bytes_or_blank(by_role[USED_FOR_OPTIMIZER_STATE]));
}

static void print_modules(const struct roles *roles, bool everything)
{
    struct columns table = {.alignment = "lrrrr"};
    struct module_total rest = {0};
    size_t shown = everything ? roles->modules.count : MIN(roles->modules.count, MOST_MODULES);
    ADD_ROW(&table, "module", "in all", "parameters", "gradients", "optimizer state");
    FOR_EACH(module, &roles->modules) {
        if (module < roles->modules.items + shown) {
            add_module(&table, module);
            continue;
        }
        rest.bytes += module->bytes;
        for (enum memory_role role = 0; role < MEMORY_ROLE_COUNT; role++)
            rest.by_role[role] += module->by_role[role];
    }
    rest.module = format("(%s more; --all lists them)", as_number(roles->modules.count - shown));
    if (rest.bytes)
        add_module(&table, &rest);
    putchar('\n');
    columns_print(&table);
}

void print_roles(const struct inventory *inventory, uint64_t device, const char *title, bool everything)
{
    if (!inventory->process->names.walks)
        return;
    struct roles roles = roles_in(inventory, device);
    struct columns table = {.alignment = "lrr"};
    ADD_ROW(&table, title, "size", "share");
    for (enum memory_role role = 0; role < MEMORY_ROLE_COUNT; role++)
        if (roles.by_role[role])
            ADD_ROW(&table, memory_roles[role].name, as_bytes(roles.by_role[role]),
                    as_percent(roles.by_role[role], roles.bytes));
    ADD_ROW(&table, "= PyTorch's allocated", as_bytes(roles.bytes), "");
    putchar('\n');
    columns_print(&table);
    if (roles.inferred_bytes)
        printf("  for %s of that, the role is inferred from where it was allocated\n", as_bytes(roles.inferred_bytes));
    if (roles.modules.count > 1 || (roles.modules.count && *roles.modules.items[0].module))
        print_modules(&roles, everything);
    RELEASE(&roles.modules);
}
