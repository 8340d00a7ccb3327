#include "memory.h"

static CUdeviceptr end_of(const Region *region)
{
    return region->start + region->size;
}

/* The index of the first region that ends after `address`. */
static size_t position(const RegionSet *set, CUdeviceptr address)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (end_of(set->regions[middle]) > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

Region *regions_add(RegionSet *set, Region region)
{
    size_t at = position(set, region.start);
    set->regions = grow(set->regions, set->count, sizeof *set->regions);
    memmove(set->regions + at + 1, set->regions + at, (set->count++ - at) * sizeof *set->regions);
    return set->regions[at] = duplicate(&region, sizeof region);
}

void regions_remove(RegionSet *set, Region *region)
{
    size_t at = position(set, region->start);
    memmove(set->regions + at, set->regions + at + 1, (--set->count - at) * sizeof *set->regions);
    free(region);
}

Region *regions_overlapping(const RegionSet *set, CUdeviceptr start, size_t size)
{
    size_t at = position(set, start);
    return at < set->count && set->regions[at]->start < start + size ? set->regions[at] : NULL;
}

Region *regions_last_in(const RegionSet *set, CUdeviceptr start, size_t size)
{
    size_t after = position(set, start + size);
    return after && set->regions[after - 1]->start >= start ? set->regions[after - 1] : NULL;
}

CUdeviceptr regions_first_fit(const RegionSet *set, CUdeviceptr start, size_t span, size_t size, size_t alignment)
{
    CUdeviceptr candidate = start;
    if (size > span)
        return 0;
    for (size_t i = position(set, start); i < set->count && set->regions[i]->start < candidate + size; i++)
        candidate = round_up(end_of(set->regions[i]), alignment);
    return candidate + size <= start + span ? candidate : 0;
}
