/* The part of the driver's and NCCL's binary interface that the shim uses. It is spelled out here because cuda.h
 * renames functions from one release to the next, and so that building needs no toolkit.
 * tests/unit/test_abi.c holds these layouts against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *cu_handle; /* a stream, graph, node, executable, function, pool or communicator */
typedef uint64_t cu_address;

enum { CU_ERROR_INVALID_VALUE = 1, CU_ERROR_OUT_OF_MEMORY = 2, CU_ERROR_NOT_INITIALIZED = 3 };
enum { CU_ERROR_NOT_READY = 600, CU_ERROR_CAPTURE_UNMATCHED = 903 };
/* Those of which cuda.h says that the process must be restarted. */
#define CU_STICKY_ERRORS 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911
enum { NCCL_INTERNAL_ERROR = 3, NCCL_IN_PROGRESS = 7, NCCL_NO_COLOR = -1 };
enum { CU_MODE_RELAXED = 2 };
enum { CU_NOT_CAPTURING = 0, CU_CAPTURE_ACTIVE = 1 };
enum { CU_HOST_MEMORY = 1, CU_ARRAY_MEMORY = 3, CU_UNIFIED_MEMORY = 4 };
enum { CU_LOCATION_DEVICE = 1, CU_LOCATION_PART_OF_DEVICE = 6 };
enum { CU_POINTER_MEMORY_TYPE = 2, CU_POINTER_DEVICE = 9, CU_POINTER_POOL = 17 };
enum { CU_POOL_RESERVED = 5, CU_GRAPH_MEMORY_RESERVED = 2 };
enum { CU_NODE_ALLOCATION = 10, CU_NODE_FREE = 11, CU_NODE_CONDITIONAL = 13 };
enum { CU_EXTRA_END = 0, CU_EXTRA_BUFFER = 1, CU_EXTRA_SIZE = 2 };
#define CU_LEGACY_STREAM ((cu_handle)1)
#define CU_PER_THREAD_STREAM ((cu_handle)2)

struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    cu_handle stream;
};

struct cu_kernel_node {
    cu_handle function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra;
    cu_handle kernel, context;
};

struct cu_copy_side {
    size_t x_bytes, y, z, level;
    int memory_type;
    const void *host;
    cu_address device;
    cu_handle array, reserved;
    size_t pitch, height;
};

struct cu_copy_node {
    struct cu_copy_side source, target;
    size_t width_bytes, height, depth;
};

static inline cu_address copy_side_start(const struct cu_copy_side *side)
{
    cu_address base = side->memory_type == CU_HOST_MEMORY ? (uintptr_t)side->host : side->device;
    return base + (side->z * side->height + side->y) * side->pitch + side->x_bytes;
}

static inline size_t copy_bytes(const struct cu_copy_node *copy)
{
    return copy->width_bytes * copy->height * copy->depth;
}

struct cu_memset_node {
    cu_address target;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
};

struct cu_allocation_properties {
    int type, handle_types, location_type, location_id;
};

/* -1 if it is on the host. For a part of a device, the id's first byte is the device and its second the part. */
static inline int device_of_location(const struct cu_allocation_properties *properties)
{
    return properties->location_type == CU_LOCATION_DEVICE           ? properties->location_id
           : properties->location_type == CU_LOCATION_PART_OF_DEVICE ? properties->location_id & UINT8_MAX
                                                                     : -1;
}

struct cu_allocation_node {
    struct cu_allocation_properties pool; /* a pool's properties open with the same fields */
    char more_pool_properties[72];
    const void *access;
    size_t access_count, bytes;
    cu_address address;
};

struct cu_conditional_node {
    uint64_t condition;
    int type;
    unsigned body_count;
    cu_handle *bodies;
};

/* The start of what cuGraphAddNode and cuGraphExecNodeSetParams take. */
struct cu_any_node {
    int kind, reserved[3];
    union {
        struct cu_allocation_node allocation;
        cu_address freed;
        cu_handle child;
        struct cu_conditional_node conditional;
        struct cu_kernel_node launch;
        struct cu_memset_node fill;
        struct {
            int flags[2];
            cu_handle copy_context;
            struct cu_copy_node copy;
        };
    };
};

struct cu_ipc_handle {
    char bytes[64];
};

struct cu_uuid {
    uint8_t bytes[16];
};

struct nccl_id {
    char bytes[128];
};

/* c10::Device, which is passed by value. */
struct torch_device {
    int8_t type, index;
};
enum { TORCH_DEVICE_CUDA = 1 };

enum { CU_NON_BLOCKING = 1 };
