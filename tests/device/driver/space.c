/* One arena, in three parts: pinned host memory, small allocations, and everything else. Allocation is first fit, so
 * an address comes back as soon as it can. */
#include "memory.h"

#include <sys/mman.h>

#define LARGEST_SMALL_ALLOCATION MIB

RegionSet backed, reserved;
atomic_ulong unmappings;

static CUdeviceptr arena;
static size_t arena_size;

static size_t minor_part_size(void)
{
    return arena_size / 16;
}

/* Takes less where address space is short, as under a sanitizer or valgrind. */
static CUresult map_arena(void)
{
    if (arena)
        return CUDA_SUCCESS;
    for (size_t size = setting("SIM_ADDRESSES_GIB", 16384) * GIB; !arena && size >= GIB; size /= 2) {
        void *memory =
            mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            continue;
        madvise(memory, size + PAGE, MADV_DONTDUMP);
        madvise(memory, size + PAGE, MADV_NOHUGEPAGE);
        arena = round_up((size_t)memory, PAGE);
        arena_size = size;
    }
    EXPECT(arena, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult space_reserve(Region **reservation, size_t size, RegionKind kind)
{
    TRY(map_arena());
    size_t minor = minor_part_size();
    CUdeviceptr start;
    if (kind == REGION_PINNED)
        start = regions_first_fit(&reserved, arena, minor, size, ALIGNMENT);
    else if (size <= LARGEST_SMALL_ALLOCATION)
        start = regions_first_fit(&reserved, arena + minor, minor, size, ALIGNMENT);
    else
        start = regions_first_fit(&reserved, arena + 2 * minor, arena_size - 2 * minor, size, PAGE);
    EXPECT(start, OUT_OF_MEMORY);
    *reservation = regions_add(&reserved, (Region){.start = start, .size = size, .kind = kind});
    return CUDA_SUCCESS;
}

/* Twice the card, for fragmentation, unless addresses are short. */
size_t space_for_pool(const Device *device)
{
    size_t wanted = 2 * device->capacity;
    return map_arena() || wanted < minor_part_size() ? wanted : minor_part_size();
}

Region *space_back(Region region)
{
    static unsigned long long regions_made;
    region.id = ++regions_made;
    return regions_add(&backed, region);
}

void space_discard(CUdeviceptr start, size_t size)
{
    if (start % PAGE == 0 && size >= PAGE)
        madvise((void *)start, size / PAGE * PAGE, MADV_DONTNEED);
    unmappings++;
}

void space_unback(Region *region)
{
    space_discard(region->start, region->kind == REGION_REGISTERED ? 0 : region->size);
    regions_remove(&backed, region);
}

Region *space_find(CUdeviceptr address)
{
    return regions_overlapping(&backed, address, 1);
}

bool space_is_device_address(CUdeviceptr address)
{
    return address >= arena + minor_part_size() && address < arena + arena_size;
}

bool space_is_mapped(CUdeviceptr address)
{
    if (address - arena >= arena_size)
        return space_find(address);
    const Region *reservation = regions_overlapping(&reserved, address, 1);
    if (reservation && reservation->kind == REGION_POOLED)
        return pool_covers(reservation->owner, address);
    return regions_overlapping(&backed, address / PAGE * PAGE, PAGE);
}
