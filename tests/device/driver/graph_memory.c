/* Allocation nodes. One has its address from the start, but takes memory only when it is launched. All graphs of a
 * device share that memory, and the driver keeps it until it is trimmed. */
#include "graph.h"
#include "memory.h"

#define ATTRIBUTE(device, name) ((device)->graph_memory[CU_GRAPH_MEM_ATTR_##name])

static Region *graph_region(CUdeviceptr address)
{
    Region *region = space_find(address);
    return region && region->start == address && region->kind == REGION_GRAPH ? region : NULL;
}

CUresult allocation_node_new(CUgraphNode *result, size_t size, Device *device)
{
    Region *reservation;
    EXPECT(size, INVALID_VALUE);
    TRY(space_reserve(&reservation, size, REGION_GRAPH));
    space_back(
        (Region){.start = reservation->start, .size = size, .kind = REGION_GRAPH, .device = device, .holders = 1});
    CUgraphNode node = *result = node_new(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    node->allocation.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    node->allocation.poolProps.location = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal};
    node->allocation.bytesize = size;
    node->allocation.dptr = reservation->start;
    return CUDA_SUCCESS;
}

CUresult free_node_new(CUgraphNode *node, CUdeviceptr address)
{
    Region *region = graph_region(address);
    EXPECT(region, INVALID_VALUE);
    region->freed = true;
    region->holders++;
    *node = node_new(CU_GRAPH_NODE_TYPE_MEM_FREE);
    (*node)->freed_address = address;
    return CUDA_SUCCESS;
}

static void evict(Region *region)
{
    if (region->resident)
        ATTRIBUTE(region->device, USED_MEM_CURRENT) -= region->size;
    region->resident = false;
}

/* An allocation keeps its address for as long as any copy of its nodes exists. */
static void release_if_unheld(Region *region)
{
    if (region->freed && !region->holders && !region->resident)
        memory_release(region);
}

void graph_memory_hold(CUdeviceptr address)
{
    space_find(address)->holders++;
}

void graph_memory_drop(CUdeviceptr address)
{
    Region *region = space_find(address);
    region->holders--;
    release_if_unheld(region);
}

void graph_memory_free(Region *region)
{
    evict(region);
    region->freed = true;
    release_if_unheld(region);
}

static CUresult make_resident(Region *region)
{
    Device *device = region->device;
    if (region->resident)
        return CUDA_SUCCESS;
    size_t needed = round_up(ATTRIBUTE(device, USED_MEM_CURRENT) + region->size, POOL_STEP);
    if (needed > ATTRIBUTE(device, RESERVED_MEM_CURRENT))
        TRY(device_charge(device, needed - ATTRIBUTE(device, RESERVED_MEM_CURRENT)));
    raise_to(&ATTRIBUTE(device, RESERVED_MEM_CURRENT), needed);
    raise_to(&ATTRIBUTE(device, RESERVED_MEM_HIGH), needed);
    raise_to(&ATTRIBUTE(device, USED_MEM_HIGH), ATTRIBUTE(device, USED_MEM_CURRENT) += region->size);
    region->resident = true;
    return CUDA_SUCCESS;
}

CUresult graph_memory_launch(CUgraph graph)
{
    LOCKED();
    for (size_t i = 0; i < graph->members.count; i++) {
        CUgraphNode node = graph->members.nodes[i];
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            TRY(make_resident(space_find(node->allocation.dptr)));
        else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            evict(space_find(node->freed_address));
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attribute, void *value)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    EXPECT(value && attribute < COUNT(device->graph_memory), INVALID_VALUE);
    *(cuuint64_t *)value = device->graph_memory[attribute];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    size_t needed = round_up(ATTRIBUTE(device, USED_MEM_CURRENT), POOL_STEP);
    device->used -= ATTRIBUTE(device, RESERVED_MEM_CURRENT) - needed;
    ATTRIBUTE(device, RESERVED_MEM_CURRENT) = needed;
    return CUDA_SUCCESS;
}
