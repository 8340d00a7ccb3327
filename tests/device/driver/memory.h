/* The address space. Device memory is host memory that nothing touches but copies and fills. */
#pragma once
#include "driver.h"

#include <sys/types.h>

#define PAGE (2 * MIB)
#define POOL_STEP (32 * MIB)
#define ALIGNMENT ((size_t)512)

typedef enum {
    REGION_PLAIN,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_MAPPING,
    REGION_POOLED,
    REGION_GRAPH,
    REGION_OPENED,      /* another process's, through an IPC handle */
    REGION_POOL_IMPORT, /* another process's, through its pool */
    REGION_RESERVATION
} RegionKind;

/* What one process tells another about its memory. */
typedef struct {
    uint64_t magic;
    pid_t process;
    int ordinal;
    unsigned long long id;
    size_t size;
} Shared;

typedef struct {
    CUdeviceptr start;
    size_t size;
    RegionKind kind;
    CUcontext context;
    Device *device;
    unsigned long long id;
    void *owner;      /* the pool, or the physical allocation that is mapped */
    unsigned holders; /* REGION_GRAPH: the nodes that refer to it; REGION_OPENED: the openings */
    bool resident;    /* REGION_GRAPH: a launch has allocated it */
    bool freed;       /* REGION_GRAPH: only those nodes keep it */
    Shared origin;    /* of memory that is another process's */
} Region;

/* ---- ranges.c: regions that do not overlap, in order of address */
typedef struct {
    Region **regions;
    size_t count;
} RegionSet;

Region *regions_add(RegionSet *set, Region region);
void regions_remove(RegionSet *set, Region *region);
Region *regions_overlapping(const RegionSet *set, CUdeviceptr start, size_t size);
Region *regions_last_in(const RegionSet *set, CUdeviceptr start, size_t size);
/* The lowest address in [start, start + span) with room for `size` bytes; 0 if there is none. */
CUdeviceptr regions_first_fit(const RegionSet *set, CUdeviceptr start, size_t span, size_t size, size_t alignment);

/* ---- space.c */
extern RegionSet backed;   /* memory that a kernel can use */
extern RegionSet reserved; /* addresses that are spoken for, whether or not they are backed */
extern atomic_ulong unmappings;

/* Reserves addresses. Small allocations share pages; anything else starts on a page of its own. */
CUresult space_reserve(Region **reservation, size_t size, RegionKind kind);
size_t space_for_pool(const Device *device);
Region *space_back(Region region);
void space_unback(Region *region);
void space_discard(CUdeviceptr start, size_t size);
Region *space_find(CUdeviceptr address);
bool space_is_device_address(CUdeviceptr address);
/* Whether an access succeeds. Hardware checks pages, not allocations. */
bool space_is_mapped(CUdeviceptr address);

/* ---- memory.c */
CUresult memory_allocate(CUdeviceptr *address, size_t size, RegionKind kind, CUcontext context);
void memory_release(Region *region);
void memory_release_all_of(CUcontext context);

/* ---- pool.c */
bool pool_covers(CUmemoryPool pool, CUdeviceptr address);
void pools_release_surplus(Device *device);
void stream_ordered_free(Region *region);

/* ---- graph_memory.c */
CUresult allocation_node_new(CUgraphNode *node, size_t size, Device *device);
CUresult free_node_new(CUgraphNode *node, CUdeviceptr address);
void graph_memory_hold(CUdeviceptr address);
void graph_memory_drop(CUdeviceptr address);
void graph_memory_free(Region *region);
/* Plays the graph's allocation and free nodes. */
CUresult graph_memory_launch(CUgraph graph);

/* ---- sharing.c */
Shared shared_describe(const Device *device, unsigned long long id, size_t size);
CUresult shared_write_descriptor(void *descriptor, CUmemAllocationHandleType type, Shared shared);
CUresult shared_read_descriptor(Shared *shared, void *descriptor, CUmemAllocationHandleType type);
/* Gives the memory an address here. */
CUresult shared_map(Region **region, const Shared *shared, RegionKind kind);

static inline void raise_to(cuuint64_t *mark, cuuint64_t value)
{
    if (value > *mark)
        *mark = value;
}
