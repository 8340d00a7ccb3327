/* A picture of PyTorch's segments at one moment. */
#include "page.h"

#include "analysis/segment_map.h"
#include "support/words.h"

enum { MOST_SEGMENTS = 16, CELLS = 200, NARROWEST_PERCENT = 4 };

static void put_bar(const struct page *page, const struct inventory *inventory, const struct torch_segment *segment,
                    uint64_t largest)
{
    static const char *const classes[] = {"free", "partly", "used"};
    enum cell cells[CELLS];
    fill_cells(inventory, segment, cells, CELLS);
    put(page, "<div class=\"segment%s\" style=\"width:%s%s\">", segment->item.pool ? " pooled" : "",
        format("%.1f", MAX(100.0 * (double)segment->item.size / (double)largest, NARROWEST_PERCENT)), "%");
    for (size_t first = 0, end = 1; first < CELLS; end++) {
        if (end < CELLS && cells[end] == cells[first])
            continue;
        put(page, "<i class=\"%s\" style=\"flex:%s\"></i>", classes[cells[first]], format("%zu", end - first));
        first = end;
    }
    put(page, "</div>");
}

void put_segments(const struct page *page, const struct inventory *inventory, uint64_t device,
                  const struct out_of_memory *failure)
{
    segment_list segments = segments_by_free_bytes(inventory, device);
    size_t shown = MIN(segments.count, page_limit(page, MOST_SEGMENTS));
    uint64_t largest = 1;
    for (size_t i = 0; i < shown; i++)
        largest = MAX(largest, segments.items[i]->item.size);
    put(page, "<p class=\"hint\">%s, those with most free memory first. Tensors are dark.",
        shown < segments.count ? format("%zu of %s", shown, counted(segments.count, "segment"))
                               : counted(shown, "segment"));
    struct free_blocks blocks = free_blocks_in(inventory, device, failure);
    for (enum free_reason reason = 0; reason < FREE_REASON_COUNT; reason++)
        if (blocks.parts[reason].bytes)
            put(page, " %s is %s.", as_bytes(blocks.parts[reason].bytes), free_reasons[reason].name);
    put(page, "</p>\n<div class=\"panel segments\">");
    for (size_t i = 0; i < shown; i++) {
        const struct torch_segment *segment = segments.items[i];
        put_bar(page, inventory, segment, largest);
        put(page, "<span>%s</span><span>%s free</span><code>%s</code>\n", as_bytes(segment->item.size),
            as_bytes(segment->item.size - segment->live_bytes),
            page_shorten(page, describe_segment(inventory, segment)));
    }
    put(page, "</div>\n");
    RELEASE(&segments);
}
