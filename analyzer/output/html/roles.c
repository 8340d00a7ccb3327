/* Tensors at one moment, by role and by module. */
#include "page.h"

#include "analysis/roles.h"
#include "support/words.h"

enum { MOST_MODULES = 24 };

static void put_row(const struct page *page, const char *name, uint64_t bytes,
                    const uint64_t by_role[MEMORY_ROLE_COUNT])
{
    put(page, "<tr><th>%s<td>%s", name, as_bytes(bytes));
    for (enum memory_role role = 0; role < MEMORY_ROLE_COUNT; role++)
        put(page, "<td>%s", by_role[role] ? as_bytes(by_role[role]) : "");
}

void put_roles(const struct page *page, const struct inventory *inventory, uint64_t device)
{
    struct roles roles = roles_in(inventory, device);
    struct module_total rest = {0};
    put(page, "<p class=\"hint\">By role and module. For %s, the role is inferred from where it was allocated.</p>\n",
        as_bytes(roles.inferred_bytes));
    put(page, "<div class=\"scroll\"><table><thead><tr><th>module<th>in all");
    for (enum memory_role role = 0; role < MEMORY_ROLE_COUNT; role++)
        put(page, "<th>%s", memory_roles[role].name);
    put(page, "<tbody>");
    put_row(page, "all tensors", roles.bytes, roles.by_role);
    FOR_EACH(module, &roles.modules) {
        bool is_shown = module < roles.modules.items + page_limit(page, MOST_MODULES);
        if (is_shown)
            put_row(page, *module->module ? module->module : "of no known module", module->bytes, module->by_role);
        for (enum memory_role role = 0; !is_shown && role < MEMORY_ROLE_COUNT; role++)
            rest.by_role[role] += module->by_role[role];
        rest.bytes += is_shown ? 0 : module->bytes;
    }
    if (rest.bytes)
        put_row(page, "other modules", rest.bytes, rest.by_role);
    put(page, "</table></div>\n");
    RELEASE(&roles.modules);
}
