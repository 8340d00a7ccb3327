#include "graph_contents.h"

#include "definitions.h"
#include "driver.h"
#include "kernel_info.h"
#include "memory.h"
#include "writer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 16, WORD = 8, ADDRESS_BITS = 57 };

static struct map bodies; /* hash to id */

static void add_word(struct graph_contents *contents, size_t offset, uint64_t value, int kind)
{
    struct argument_word word = {contents->nodes.count, offset, value, kind};
    contents->readable &= LIST_APPEND(&contents->words, word);
}

/* Parameters of 1 or 2 bytes are left out: most are empty functors, whose byte is whatever was on the stack. */
static void read_parameter(struct graph_contents *contents, const char *bytes, size_t offset, size_t size, bool whole)
{
    uint64_t value = 0;
    if (whole && (size == sizeof(uint32_t) || size == WORD)) {
        memcpy(&value, bytes, size);
        add_word(contents, offset, value, size == WORD ? WORD_SCALAR_OR_ADDRESS : WORD_SCALAR);
        return;
    }
    for (size_t at = -offset % WORD; at + WORD <= size; at += WORD) {
        memcpy(&value, bytes + at, WORD);
        if (value && !(value >> ADDRESS_BITS))
            add_word(contents, offset + at, value, WORD_IN_STRUCT);
    }
}

static struct text packed_arguments(void **extra)
{
    struct text packed = {0};
    for (; extra && (uintptr_t)extra[0] != CU_EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == CU_EXTRA_BUFFER)
            packed.bytes = extra[1];
        else if ((uintptr_t)extra[0] == CU_EXTRA_SIZE && extra[1])
            packed.length = *(size_t *)extra[1];
    }
    return packed;
}

static void read_arguments(struct graph_contents *contents, const struct cu_kernel_node *launch,
                           const struct kernel_info *kernel)
{
    struct text packed = packed_arguments(launch->extra);
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        size_t offset = kernel->parameters.items[i].offset, size = kernel->parameters.items[i].size;
        /* NCCL declares a 4 KB parameter and passes fewer bytes, so the buffer's own size is the limit. */
        if (packed.bytes && offset < packed.length) {
            size_t passed = size < packed.length - offset ? size : packed.length - offset;
            read_parameter(contents, packed.bytes + offset, offset, passed, passed == size);
        } else if (!packed.bytes && launch->arguments && launch->arguments[i]) {
            read_parameter(contents, launch->arguments[i], offset, size, true);
        }
    }
}

static void read_kernel(struct graph_contents *contents, cu_handle handle, struct record_node *node)
{
    struct cu_kernel_node launch = {0};
    if (DRIVER(cuGraphKernelNodeGetParams_v2, handle, &launch))
        return;
    const struct kernel_info *kernel = kernel_info_of(launch.function, launch.kernel);
    *node = (struct record_node){NODE_KERNEL,     kernel ? kernel->id : 0, launch.grid[0],
                                 launch.grid[1],  launch.grid[2],          launch.block[0],
                                 launch.block[1], launch.block[2],         launch.shared_bytes};
    if (kernel)
        read_arguments(contents, &launch, kernel);
}

static void read_copy_side(struct graph_contents *contents, const struct cu_copy_side *side, size_t offset)
{
    uint64_t base = side->memory_type == CU_HOST_MEMORY ? (uintptr_t)side->host : side->device;
    if (side->memory_type != CU_ARRAY_MEMORY)
        add_word(contents, offset, base + (side->z * side->height + side->y) * side->pitch + side->x_bytes,
                 WORD_ADDRESS);
}

static void read_copy(struct graph_contents *contents, cu_handle handle, struct record_node *node)
{
    struct cu_copy_node copy = {0};
    if (DRIVER(cuGraphMemcpyNodeGetParams, handle, &copy))
        return;
    node->bytes = copy.width_bytes * copy.height * copy.depth;
    read_copy_side(contents, &copy.target, OFFSET_TARGET);
    read_copy_side(contents, &copy.source, OFFSET_SOURCE);
}

static void read_memset(struct graph_contents *contents, cu_handle handle, struct record_node *node)
{
    struct cu_memset_node fill = {0};
    if (DRIVER(cuGraphMemsetNodeGetParams, handle, &fill))
        return;
    node->bytes = fill.element_size * fill.width * fill.height;
    add_word(contents, OFFSET_TARGET, fill.target, WORD_ADDRESS);
}

static void read_graph(struct graph_contents *contents, cu_handle graph, int nesting)
{
    LIST_OF(cu_handle) handles = {0};
    contents->readable &= nesting < MAX_NESTING && !DRIVER(cuGraphGetNodes, graph, NULL, &handles.count) &&
                          LIST_RESERVE(&handles, handles.count) &&
                          (!handles.count || !DRIVER(cuGraphGetNodes, graph, handles.items, &handles.count));
    for (size_t i = 0; contents->readable && i < handles.count; i++) {
        int kind = 0;
        cu_handle child = NULL;
        contents->readable &= !DRIVER(cuGraphNodeGetType, handles.items[i], &kind);
        struct record_node node = {.kind = kind};
        if (kind == NODE_KERNEL)
            read_kernel(contents, handles.items[i], &node);
        else if (kind == NODE_COPY)
            read_copy(contents, handles.items[i], &node);
        else if (kind == NODE_MEMSET)
            read_memset(contents, handles.items[i], &node);
        contents->readable &= LIST_APPEND(&contents->nodes, node);
        if (kind == NODE_CHILD && !DRIVER(cuGraphChildGraphNodeGetGraph, handles.items[i], &child))
            read_graph(contents, child, nesting + 1);
    }
    free(handles.items);
}

struct graph_contents graph_contents_read(void *graph)
{
    RELAXED_SCOPE;
    struct graph_contents contents = {.readable = true};
    read_graph(&contents, graph, 0);
    return contents;
}

/* Sorts the words into scalars and addresses, and returns the hash of all that is not an address. */
static uint64_t classify(struct graph_contents *contents)
{
    uint64_t hash = hash_bytes(contents->nodes.items, contents->nodes.count * sizeof *contents->nodes.items);
    for (size_t i = 0; i < contents->words.count; i++) {
        struct argument_word *word = &contents->words.items[i];
        if (word->kind != WORD_SCALAR && memory_is_near_allocation(word->value))
            word->kind = WORD_ADDRESS;
        if (word->kind == WORD_SCALAR_OR_ADDRESS)
            word->kind = WORD_SCALAR;
        if (word->kind == WORD_SCALAR)
            hash = mix(mix(hash, (uint64_t)word->node << 32 | word->offset), word->value);
    }
    return hash;
}

static void write_body(const struct graph_contents *contents, uint64_t id)
{
    EMIT(body, .id = id, .nodes = contents->nodes.count);
    for (size_t node = 0, i = 0; node < contents->nodes.count; node++) {
        emit_node(&contents->nodes.items[node]);
        for (; i < contents->words.count && contents->words.items[i].node == node; i++)
            if (contents->words.items[i].kind == WORD_SCALAR)
                EMIT(node_scalar, .offset = contents->words.items[i].offset, .value = contents->words.items[i].value);
    }
}

uint64_t graph_contents_write(struct graph_contents *contents, bool *seen_before)
{
    *seen_before = false;
    if (!contents->readable)
        return 0;
    uint64_t hash = classify(contents), id = map_get(&bodies, hash);
    *seen_before = id;
    if (!id) {
        id = bodies.count + 1;
        map_put(&bodies, hash, id);
        write_body(contents, id);
    }
    for (size_t i = 0; i < contents->words.count; i++) {
        const struct argument_word *word = &contents->words.items[i];
        if (word->kind == WORD_ADDRESS)
            EMIT(node_address, .node = word->node, .offset = word->offset, .address = word->value);
    }
    return id;
}

void graph_contents_free(struct graph_contents *contents)
{
    free(contents->nodes.items);
    free(contents->words.items);
}
