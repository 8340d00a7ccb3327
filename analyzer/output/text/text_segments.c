#include "text.h"

#include "analysis/segment_map.h"
#include "columns.h"
#include "support/words.h"

#include <stdio.h>

enum { MOST_SEGMENTS = 6, WIDTH = 32 };

static void add_segment(struct columns *table, const struct inventory *inventory, const struct torch_segment *segment)
{
    enum cell cells[WIDTH];
    char bar[WIDTH + 1] = "";
    fill_cells(inventory, segment, cells, WIDTH);
    for (size_t i = 0; i < WIDTH; i++)
        bar[i] = ".:#"[cells[i]];
    ADD_ROW(table, format("|%s|", bar), as_bytes(segment->item.size),
            as_bytes(segment->item.size - segment->live_bytes), describe_segment(inventory, segment));
}

void print_segments(const struct inventory *inventory, uint64_t device, const struct out_of_memory *failure,
                    const char *title, bool everything)
{
    segment_list segments = segments_by_free_bytes(inventory, device);
    if (!segments.count)
        return;
    size_t shown = everything ? segments.count : MIN(segments.count, MOST_SEGMENTS);
    struct columns table = {.alignment = "lrrl"};
    ADD_ROW(&table, title, "size", "free", "(# tensors, . free)");
    for (size_t i = 0; i < shown; i++)
        add_segment(&table, inventory, segments.items[i]);
    if (shown < segments.count)
        ADD_ROW(&table, format("... %s more; --all lists them", as_number(segments.count - shown)));
    putchar('\n');
    columns_print(&table);
    struct free_blocks blocks = free_blocks_in(inventory, device, failure);
    for (enum free_reason reason = 0; reason < FREE_REASON_COUNT; reason++)
        if (blocks.parts[reason].bytes)
            printf("  free: %s %s\n", as_bytes(blocks.parts[reason].bytes), free_reasons[reason].name);
    RELEASE(&segments);
}
