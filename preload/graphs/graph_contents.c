#include "graph_contents.h"

#include "graph_origins.h"
#include "kernels/kernel_info.h"
#include "lookup/driver.h"
#include "memory/memory.h"
#include "memory/pageable.h"
#include "names/staging.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = 8, ADDRESS_BITS = 57 };

enum { MOST_BODIES_KNOWN = 1 << 16 };

/* From a hash to the id, and above that the epoch that last wrote it, or 0 if that is in the head. */
static struct map bodies;
static uint32_t bodies_written;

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

/* ATen's lists of tensors have slots that hold whatever was there before. They end with the slot that each of up to 320
 * blocks works on, an int for each block, and in most forms one more. */
static uint64_t list_length(const struct cu_kernel_node *launch, const struct kernel_info *kernel)
{
    enum { MOST_BLOCKS = 320 };
    size_t tail = MOST_BLOCKS * (1 + sizeof(int)) + (kernel->list_form == LIST_WITH_START ? WORD : 0);
    if (!kernel->list_form || !kernel->parameters.count || kernel->parameters.items[0].size <= tail ||
        !launch->arguments || !launch->arguments[0] || launch->grid[0] > MOST_BLOCKS)
        return 0;
    const uint8_t *slots = (const uint8_t *)launch->arguments[0] + kernel->parameters.items[0].size - tail;
    unsigned length = 0;
    for (unsigned block = 0; block < launch->grid[0]; length = slots[block++] + 1)
        if (slots[block] != length && slots[block] + 1u != length)
            return 0;
    return length;
}

static struct record_node read_kernel(struct graph_contents *contents, const struct cu_kernel_node *launch)
{
    const struct kernel_info *kernel = kernel_info_of(launch->function, launch->kernel);
    if (kernel)
        read_arguments(contents, launch, kernel);
    return (struct record_node){NODE_KERNEL,          kernel ? kernel->id : 0,
                                launch->grid[0],      launch->grid[1],
                                launch->grid[2],      launch->block[0],
                                launch->block[1],     launch->block[2],
                                launch->shared_bytes, kernel ? list_length(launch, kernel) : 0};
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
        if (copy_side_is_pinned(&work->copy.source))
            contents->readable &= LIST_APPEND(&contents->pinned_sources, copy_side_start(&work->copy.source));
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

bool graph_list_nodes(cu_handle graph, handle_list *nodes)
{
    return !DRIVER(cuGraphGetNodes, graph, NULL, &nodes->count) && LIST_RESERVE(nodes, nodes->count) &&
           (!nodes->count || !DRIVER(cuGraphGetNodes, graph, nodes->items, &nodes->count));
}

static cu_handle next_inner(cu_handle graph, cu_handle node, int kind, cu_handle previous)
{
    cu_handle inner = NULL;
    if (kind == NODE_CHILD)
        return previous || DRIVER(cuGraphChildGraphNodeGetGraph, node, &inner) ? NULL : inner;
    if (kind != CU_NODE_CONDITIONAL || !recorder_enter())
        return NULL;
    inner = origins_next_inner(graph, node, previous);
    recorder_leave();
    return inner;
}

static void read_graph(struct graph_contents *contents, cu_handle graph, int nesting, bool is_sure)
{
    handle_list handles = {0};
    if (nesting && is_sure)
        contents->readable &= LIST_APPEND(&contents->children, graph);
    contents->readable &= nesting < MAX_NESTING && graph_list_nodes(graph, &handles);
    for (size_t i = 0; contents->readable && i < handles.count; i++) {
        int kind = 0;
        contents->readable &= !DRIVER(cuGraphNodeGetType, handles.items[i], &kind);
        struct record_node node = read_node(contents, handles.items[i], kind);
        contents->readable &= LIST_APPEND(&contents->nodes, node) &&
                              LIST_APPEND(&contents->handles, handles.items[i]) &&
                              LIST_APPEND(&contents->graphs, graph);
        size_t first_inner = contents->nodes.count;
        for (cu_handle inner = NULL; contents->readable && (inner = next_inner(graph, handles.items[i], kind, inner));)
            read_graph(contents, inner, nesting + 1, is_sure && kind == NODE_CHILD);
        if (contents->readable && kind == CU_NODE_CONDITIONAL)
            contents->nodes.items[first_inner - 1].bytes = contents->nodes.count - first_inner;
    }
    free(handles.items);
}

struct graph_contents graph_contents_read(void *graph)
{
    RELAXED_SCOPE;
    struct graph_contents contents = {.readable = true};
    read_graph(&contents, graph, 0, true);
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

static void classify(struct graph_contents *contents)
{
    for (size_t i = 0; i < contents->words.count; i++) {
        struct argument_word *word = &contents->words.items[i];
        if (word->kind != WORD_SCALAR && memory_is_near_allocation(word->value))
            word->kind = WORD_ADDRESS;
        if (word->kind == WORD_SCALAR_OR_ADDRESS)
            word->kind = WORD_SCALAR;
    }
}

/* Of all that is not an address. */
static uint64_t hash_body(const struct graph_contents *contents)
{
    uint64_t hash = hash_bytes(contents->nodes.items, contents->nodes.count * sizeof *contents->nodes.items);
    for (size_t i = 0; i < contents->words.count; i++) {
        const struct argument_word *word = &contents->words.items[i];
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

/* Writes the addresses and the origin of one node, as the node `index`. Returns the next node's first word. */
static size_t write_node(const struct graph_contents *contents, size_t node, size_t word, uint64_t index,
                         uint32_t stack)
{
    for (; word < contents->words.count && contents->words.items[word].node == node; word++) {
        const struct argument_word *argument = &contents->words.items[word];
        if (argument->kind == WORD_ADDRESS)
            EMIT(node_address, .node = index, .offset = argument->offset, .address = argument->value);
    }
    struct node_origin origin = {0};
    if (node < contents->handles.count)
        origin = origins_of_node(contents->graphs.items[node], contents->handles.items[node]);
    for (size_t i = 0; origin.operands && contents->nodes.items[node].kind == NODE_KERNEL && i < origin.operands->count;
         i++) {
        const struct operand *operand = &origin.operands->items[i];
        EMIT(node_operand, .node = index, .address = operand->address, .access = operand->access,
             .call = intern_string(origin.operands->call), .name = intern_string(operand->name));
    }
    /* A child graph's clock is another capture's. */
    bool is_outermost = node < contents->graphs.count && contents->graphs.items[node] == contents->graphs.items[0];
    if ((origin.stack ?: stack) && contents->nodes.items[node].kind <= NODE_MEMSET)
        EMIT(node_origin, .node = index, .stack = origin.stack ?: stack, .clock = is_outermost ? origin.clock : 0);
    return word;
}

uint64_t graph_contents_write(struct graph_contents *contents, bool *seen_before)
{
    *seen_before = false;
    if (!contents->readable)
        return 0;
    classify(contents);
    uint64_t hash = hash_body(contents), known = map_get(&bodies, hash), id = (uint32_t)known ?: ++bodies_written;
    uint64_t epoch = trace.head_is_closed ? trace.main.epoch : 0;
    *seen_before = known;
    if (!known || (known >> 32 && known >> 32 != epoch)) {
        if (!known && bodies.count == MOST_BODIES_KNOWN)
            map_clear(&bodies);
        map_put(&bodies, hash, epoch << 32 | id);
        write_body(contents, id);
    }
    for (size_t node = 0, word = 0; node < contents->nodes.count; node++)
        word = write_node(contents, node, word, node, 0);
    for (size_t i = 0; i < contents->children.count; i++)
        if (origins_capture(contents->children.items[i]))
            EMIT(child_capture, .capture = origins_capture(contents->children.items[i]));
    for (size_t i = 0; i < contents->pinned_sources.count; i++)
        staging_add(contents->pinned_sources.items[i]);
    return id;
}

static void drop_sizes_and_scalars(struct graph_contents *contents)
{
    for (struct record_node *node = contents->nodes.items; node < contents->nodes.items + contents->nodes.count; node++)
        if (node->kind <= NODE_MEMSET)
            *node = (struct record_node){.kind = node->kind, .kernel = node->kernel};
    size_t kept = 0;
    for (size_t i = 0; i < contents->words.count; i++)
        if (contents->words.items[i].kind == WORD_ADDRESS)
            contents->words.items[kept++] = contents->words.items[i];
    contents->words.count = kept;
}

/* An executable may be updated with other numbers for ever, which must not cost a new body each time. */
uint64_t graph_contents_write_update(struct graph_contents *contents)
{
    bool seen_before;
    classify(contents);
    if (!map_get(&bodies, hash_body(contents)))
        drop_sizes_and_scalars(contents);
    return graph_contents_write(contents, &seen_before);
}

void graph_contents_write_nodes(struct graph_contents *contents, uint64_t recording, uint64_t first, uint32_t stack)
{
    classify(contents);
    for (size_t node = 0, word = 0; node < contents->nodes.count; node++) {
        word = write_node(contents, node, word, first + node, stack);
        EMIT(node_update, .recording = recording, .node = first + node + 1,
             .kernel = contents->nodes.items[node].kernel);
    }
}

void graph_contents_free(struct graph_contents *contents)
{
    free(contents->nodes.items);
    free(contents->handles.items);
    free(contents->graphs.items);
    free(contents->children.items);
    free(contents->words.items);
    free(contents->pinned_sources.items);
}
