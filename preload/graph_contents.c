#include "graph_contents.h"

#include "definitions.h"
#include "driver.h"
#include "graph_origins.h"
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

static struct record_node read_kernel(struct graph_contents *contents, const struct cu_kernel_node *launch)
{
    const struct kernel_info *kernel = kernel_info_of(launch->function, launch->kernel);
    if (kernel)
        read_arguments(contents, launch, kernel);
    return (struct record_node){NODE_KERNEL,      kernel ? kernel->id : 0, launch->grid[0],
                                launch->grid[1],  launch->grid[2],         launch->block[0],
                                launch->block[1], launch->block[2],        launch->shared_bytes};
}

static void read_copy_side(struct graph_contents *contents, const struct cu_copy_side *side, size_t offset)
{
    if (side->memory_type != CU_ARRAY_MEMORY)
        add_word(contents, offset, copy_side_start(side), WORD_ADDRESS);
}

static struct record_node read_work(struct graph_contents *contents, const struct cu_any_node *work)
{
    struct record_node node = {.kind = work->kind};
    if (work->kind == NODE_KERNEL) {
        node = read_kernel(contents, &work->launch);
    } else if (work->kind == NODE_COPY) {
        node.bytes = copy_bytes(&work->copy);
        read_copy_side(contents, &work->copy.target, OFFSET_TARGET);
        read_copy_side(contents, &work->copy.source, OFFSET_SOURCE);
    } else if (work->kind == NODE_MEMSET) {
        node.bytes = work->fill.element_size * work->fill.width * work->fill.height;
        add_word(contents, OFFSET_TARGET, work->fill.target, WORD_ADDRESS);
    }
    return node;
}

static struct record_node read_node(struct graph_contents *contents, cu_handle handle, int kind)
{
    struct cu_any_node work;
    memset(&work, 0, sizeof work);
    work.kind = kind;
    int result = kind == NODE_KERNEL   ? DRIVER(cuGraphKernelNodeGetParams_v2, handle, &work.launch)
                 : kind == NODE_COPY   ? DRIVER(cuGraphMemcpyNodeGetParams, handle, &work.copy)
                 : kind == NODE_MEMSET ? DRIVER(cuGraphMemsetNodeGetParams, handle, &work.fill)
                                       : 0;
    return result ? (struct record_node){.kind = kind} : read_work(contents, &work);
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
        struct record_node node = read_node(contents, handles.items[i], kind);
        contents->readable &= LIST_APPEND(&contents->nodes, node) && LIST_APPEND(&contents->handles, handles.items[i]);
        if (kind == NODE_CHILD && !DRIVER(cuGraphChildGraphNodeGetGraph, handles.items[i], &child))
            read_graph(contents, child, nesting + 1);
    }
    free(handles.items);
}

struct graph_contents graph_contents_read(void *graph)
{
    RELAXED_SCOPE;
    struct graph_contents contents = {.readable = true, .graph = graph};
    read_graph(&contents, graph, 0);
    return contents;
}

struct graph_contents graph_contents_of_node(const struct cu_any_node *work)
{
    RELAXED_SCOPE;
    struct graph_contents contents = {.readable = true};
    struct record_node node = read_work(&contents, work);
    contents.readable &= LIST_APPEND(&contents.nodes, node);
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

static void write_addresses(const struct graph_contents *contents, uint64_t first_node)
{
    for (size_t i = 0; i < contents->words.count; i++) {
        const struct argument_word *word = &contents->words.items[i];
        if (word->kind == WORD_ADDRESS)
            EMIT(node_address, .node = first_node + word->node, .offset = word->offset, .address = word->value);
    }
}

static void write_origins(const struct graph_contents *contents)
{
    for (size_t node = 0; node < contents->nodes.count; node++) {
        uint32_t stack = origins_stack(contents->graph, contents->handles.items[node]);
        if (stack && contents->nodes.items[node].kind <= NODE_MEMSET)
            EMIT(node_origin, .node = node, .stack = stack);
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
    write_addresses(contents, 0);
    write_origins(contents);
    return id;
}

void graph_contents_write_node(struct graph_contents *contents, uint64_t index)
{
    classify(contents);
    write_addresses(contents, index);
}

void graph_contents_free(struct graph_contents *contents)
{
    free(contents->nodes.items);
    free(contents->handles.items);
    free(contents->words.items);
}
