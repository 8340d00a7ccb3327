/* The first charted process's memory when it ran out, and when most was in use. */
#include "page.h"

#include "analysis/shortage.h"
#include "support/words.h"

static void put_moment(const struct page *page, const struct inventory *inventory, uint64_t device, bool is_failure)
{
    if (!inventory || (!inventory->segments.count && !inventory->process->names.paths))
        return;
    const struct out_of_memory *failure = &inventory->process->out_of_memory;
    put(page, "<section class=\"memory\"><h2>Memory of %s, device %s, %s</h2>\n", process_name(inventory->process),
        as_number(device),
        is_failure ? format("when a request for %s failed", as_bytes(failure->request.size)) : "with most in use");
    if (inventory->segments.count)
        put_segments(page, inventory, device, is_failure ? failure : NULL);
    if (inventory->process->names.paths)
        put_roles(page, inventory, device);
    put(page, "</section>\n");
}

void put_memory(const struct page *page)
{
    if (!page->charted.count)
        return;
    const struct process *process = page->charted.items[0];
    FOR_EACH_DEVICE(device, &process->ledger) {
        put_moment(page, inventory_at_failure(process, device), device->index, true);
        put_moment(page, inventory_at_peak(process, device), device->index, false);
    }
}
