/* The address space. Device memory is host memory that nothing touches but copies and fills. */
#pragma once
#include "driver.h"

#define PAGE (2 * MIB)
#define ALIGNMENT ((size_t)512)

typedef enum {
    REGION_PLAIN,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_MAPPING,
    REGION_POOLED,
    REGION_GRAPH,
    REGION_RESERVATION
} RegionKind;

typedef struct {
    CUdeviceptr start;
    size_t size;
    RegionKind kind;
    CUcontext context;
    Device *device;
    unsigned long long id;
    void *owner;      /* the pool, or the physical allocation that is mapped */
    unsigned holders; /* REGION_GRAPH: the allocation nodes that refer to it */
    bool freed;       /* REGION_GRAPH: only those nodes keep it */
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

/* ---- pool.c */
bool pool_covers(CUmemoryPool pool, CUdeviceptr address);
void pools_release_surplus(Device *device);
void stream_ordered_free(Region *region);
void graph_memory_hold(CUdeviceptr address);
void graph_memory_drop(CUdeviceptr address);
