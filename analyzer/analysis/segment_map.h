/* A picture of PyTorch's segments at one moment. */
#pragma once

#include "free_blocks.h"

typedef VECTOR(const struct torch_segment *) segment_list;

/* Those with most free memory come first. The caller releases the list. */
segment_list segments_by_free_bytes(const struct inventory *inventory, uint64_t device);

enum cell { CELL_FREE, CELL_PARTLY_USED, CELL_USED };
/* Cuts the segment into `count` equal cells. */
void fill_cells(const struct inventory *inventory, const struct torch_segment *segment, enum cell *cells, size_t count);
/* What pins it down, or else what it was made for. */
const char *describe_segment(const struct inventory *inventory, const struct torch_segment *segment);
