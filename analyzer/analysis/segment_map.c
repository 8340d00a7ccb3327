#include "segment_map.h"

#include "model/job/places.h"
#include "support/words.h"

static int by_free_bytes(const void *a, const void *b)
{
    const struct torch_segment *left = *(const struct torch_segment *const *)a,
                               *right = *(const struct torch_segment *const *)b;
    return ORDER(right->item.size - right->live_bytes, left->item.size - left->live_bytes) ?: ORDER(right->item.size, left->item.size) ?: ORDER(left->item.serial, right->item.serial);
}

segment_list segments_by_free_bytes(const struct inventory *inventory, uint64_t device)
{
    segment_list segments = {0};
    FOR_EACH(segment, &inventory->segments) {
        if (segment->item.device == device)
            PUSH(&segments, segment);
    }
    SORT(&segments, by_free_bytes);
    return segments;
}

void fill_cells(const struct inventory *inventory, const struct torch_segment *segment, enum cell *cells, size_t count)
{
    double width = (double)segment->item.size / (double)count;
    size_t first = segment->first_tensor, end = first + segment->tensor_count;
    for (size_t cell = 0; cell < count; cell++) {
        double from = (double)cell * width, used = 0;
        for (size_t i = first; i < end; i++) {
            const struct item *tensor = &inventory->tensors.items[i];
            double start = (double)(tensor->address - segment->item.address), stop = start + (double)tensor->size;
            if (start >= from + width)
                break;
            used += MAX(MIN(stop, from + width) - MAX(start, from), 0);
            first += i == first && stop <= from + width;
        }
        cells[cell] = used < 1 ? CELL_FREE : 2 * used < width ? CELL_PARTLY_USED : CELL_USED;
    }
}

const char *describe_segment(const struct inventory *inventory, const struct torch_segment *segment)
{
    const struct item *pin = tensor_that_pins(inventory, segment), *item = pin ?: &segment->item;
    const char *place = place_name(place_of_stack(inventory->process, item->stack, item->context));
    if (pin)
        return format("pinned by %s%s, from %s", as_bytes(pin->size),
                      pin->name ? format(" in %s", pin->name->path->text) : "", place);
    return format("%smade for %s", item->pool ? format("graph pool %s, ", as_number(item->pool->number)) : "", place);
}
