#include "symbols.h"

#include "frameworks.h"
#include "support/input_limits.h"
#include "support/table.h"

#include <limits.h>

const struct frame unknown_frame = {.file = "", .function = "", .library = ""};

struct symbols symbols_for(const struct trace *trace)
{
    /* Every id takes some bytes to define, so a larger one is damage, and must not size a table. Under the size
     * cap, most definitions may be gone, but the file has some MiB. */
    return (struct symbols){
        .trace_name = trace->name,
        .id_limit =
            MIN(MAX(trace->size / 4, trace->resuming_epoch ? MIN(trace->size, TRACE_USUAL_MAX_ID) : 0), TRACE_MAX_ID)};
}

const char *string_of(const struct symbols *symbols, uint32_t id)
{
    return id < symbols->strings.count && symbols->strings.items[id] ? symbols->strings.items[id] : "";
}

static enum owner owner_of_python(const struct frame *frame, const struct frame *caller)
{
    /* Inductor's output lies in a cache folder of any name, so it is known by who calls it. */
    if (file_has_trait(frame->file, FRAME_PYTHON_FRAMEWORK) || caller->in_compiled_code)
        return OWNER_FRAMEWORK;
    if (*frame->file == '<') {
        bool typed_in = !strcmp(frame->file, "<string>") && (!caller->defined || !strcmp(caller->file, "<string>"));
        return typed_in || file_has_trait(frame->file, FRAME_PYTHON_PROMPT) ? OWNER_USER : OWNER_FRAMEWORK;
    }
    if (file_has_trait(frame->file, FRAME_PYTHON_PACKAGE))
        return OWNER_PACKAGE;
    return file_has_trait(frame->file, FRAME_PYTHON_STANDARD_LIBRARY) ? OWNER_FRAMEWORK : OWNER_USER;
}

static enum owner owner_of_native(const struct frame *frame, const struct frame *caller)
{
    if (caller->python_frame || file_has_trait(frame->file, FRAME_NATIVE_FRAMEWORK))
        return OWNER_FRAMEWORK;
    return file_has_trait(frame->file, FRAME_NATIVE_PACKAGE) ? OWNER_PACKAGE : OWNER_USER;
}

static bool in_file(const struct frame *frame, enum frame_trait trait)
{
    return !frame->native && file_has_trait(frame->file, trait);
}

struct model_call {
    uint64_t key;
    uint32_t frame;
    UT_hash_handle hh;
};

/* One line may make several calls, as in `criterion(model(x))`, so a call is known by its line and its callee. */
static uint32_t name_model_call(struct symbols *symbols, uint32_t id, const struct frame *callee, uint32_t line)
{
    uint64_t key = mix(mix(line, hash_string(callee->file)), hash_string(callee->function));
    struct model_call *call = TABLE_ENSURE(symbols->model_calls, key);
    return call->frame = call->frame ? call->frame : id;
}

static void find_model_call(struct symbols *symbols, struct frame *frame, uint32_t id, const struct frame *caller)
{
    bool in_module = in_file(frame, FRAME_MODULE_CLASS);
    bool dispatches =
        in_file(frame, FRAME_DISPATCHES_CALL) ||
        (in_module && (caller->dispatches_call || function_has_trait(frame->function, FRAME_MODULE_CALL)));
    bool is_callee = caller->dispatches_call || in_file(frame, FRAME_RUNS_MODEL);
    /* PyTorch wraps zero_grad in a decorator of Dynamo's, which is no call of a model. */
    if (frame->optimizer_call && !caller->optimizer_call)
        return;
    frame->model_call = caller->model_call;
    frame->dispatches_call = !frame->model_call && dispatches;
    if (!frame->model_call && !dispatches && is_callee)
        frame->model_call = name_model_call(symbols, id, frame, caller->own_frame);
}

static void find_optimizer_call(struct frame *frame, uint32_t id, const struct frame *caller)
{
    bool enters = in_file(frame, FRAME_OPTIMIZER) ||
                  (in_file(frame, FRAME_MODULE_CLASS) && function_has_trait(frame->function, FRAME_CLEARS_GRADIENTS));
    /* The program's code under an optimizer is a subclass's step, or else a closure that runs the model. */
    bool is_closure = frame->owner != OWNER_FRAMEWORK && caller->owner == OWNER_FRAMEWORK &&
                      !function_has_trait(frame->function, FRAME_OPTIMIZER_STEP);
    if (caller->optimizer_call)
        frame->optimizer_call = is_closure ? 0 : caller->optimizer_call;
    else if (enters)
        frame->optimizer_call = frame->caller ? frame->caller : id;
}

static void describe_calls(struct symbols *symbols, struct frame *frame, uint32_t id, const struct frame *caller)
{
    find_optimizer_call(frame, id, caller);
    find_model_call(symbols, frame, id, caller);
    /* Autograd runs backward passes on threads of its own, whose stacks start in PyTorch. */
    frame->in_backward = caller->defined ? caller->in_backward : in_file(frame, FRAME_STARTS_BACKWARD);
    frame->in_cudagraph_trees = caller->in_cudagraph_trees || in_file(frame, FRAME_CUDAGRAPH_TREES);
    frame->in_compiled_code = caller->in_compiled_code || in_file(frame, FRAME_COMPILED_CODE);
}

static void describe_allocator(struct frame *frame, const struct frame *caller)
{
    const char *module = base_name(frame->file);
    bool passes_on = file_has_trait(module, FRAME_PASSES_CALLS_ON);
    frame->library = !frame->native || passes_on ? caller->library
                                                 : format("%.*s", (int)MIN(strcspn(module, "."), NAME_MAX), module);
    frame->in_torch_allocator =
        caller->in_torch_allocator || (frame->native && file_has_trait(frame->file, FRAME_CACHING_ALLOCATOR));
    frame->in_tree_pool = caller->in_tree_pool ||
                          (frame->in_cudagraph_trees && function_has_trait(frame->function, FRAME_FILLS_TREE_POOL));
}

static void make_room_for_frame(struct symbols *symbols, uint64_t id)
{
    size_t capacity = symbols->frames.capacity;
    while (symbols->frames.count <= id)
        PUSH(&symbols->frames, unknown_frame);
    if (symbols->frames.capacity == capacity)
        return;
    FOR_EACH(site, &symbols->sites) {
        site->frame = frame_of(symbols, site->stack);
    }
}

static void define_site(struct symbols *symbols, const struct record_tensor_site *site)
{
    while (symbols->sites.count <= site->id)
        PUSH(&symbols->sites, request_for(symbols, 0, 0, 0));
    symbols->sites.items[site->id] = request_for(symbols, site->stack, site->size, site->device);
}

static void define_frame(struct symbols *symbols, uint64_t id, struct frame frame)
{
    if (id > symbols->id_limit || frame.caller >= id || frame_of(symbols, id)->defined)
        return;
    make_room_for_frame(symbols, id);
    const struct frame *caller = frame_of(symbols, frame.caller);
    frame.defined = true;
    frame.id = id;
    if ((frame.depth = caller->depth + 1) > MOST_FRAMES_IN_STACK)
        refuse_beyond_limit(symbols->trace_name, MOST_FRAMES_IN_STACK, "frames in a stack");
    frame.owner = frame.native ? owner_of_native(&frame, caller) : owner_of_python(&frame, caller);
    bool own = frame.owner != OWNER_FRAMEWORK;
    frame.own_frame = own && frame.owner >= frame_of(symbols, caller->own_frame)->owner ? id : caller->own_frame;
    frame.own_path = own ? mix(mix(caller->own_path, hash_string(frame.file)), frame.line) : caller->own_path;
    frame.python_frame = frame.native ? caller->python_frame : id;
    describe_calls(symbols, &frame, id, caller);
    frame.calls = (uint64_t)frame.model_call << 32 | frame.optimizer_call << 2 | frame.in_backward << 1 | frame.defined;
    describe_allocator(&frame, caller);
    symbols->frames.items[id] = frame;
}

void symbols_define(struct symbols *symbols, const struct record *record)
{
    if (record->tag == TAG_string && record->string.id && record->string.id <= symbols->id_limit) {
        EXTEND(&symbols->strings, record->string.id + 1);
        const char **string = &symbols->strings.items[record->string.id];
        if (!*string)
            *string = printable(record->string.text.bytes, record->string.text.length);
    } else if (record->tag == TAG_python_frame) {
        const struct record_python_frame *frame = &record->python_frame;
        define_frame(symbols, frame->id,
                     (struct frame){.caller = frame->caller,
                                    .file = string_of(symbols, frame->file),
                                    .function = string_of(symbols, frame->function),
                                    .line = frame->line});
    } else if (record->tag == TAG_native_frame) {
        const struct record_native_frame *frame = &record->native_frame;
        define_frame(symbols, frame->id,
                     (struct frame){.native = true,
                                    .caller = frame->caller,
                                    .file = string_of(symbols, frame->module),
                                    .function = string_of(symbols, frame->build_id),
                                    .line = frame->offset});
    } else if (record->tag == TAG_tensor_site && record->tensor_site.id <= symbols->id_limit) {
        define_site(symbols, &record->tensor_site);
    }
}

void symbols_release(struct symbols *symbols)
{
    RELEASE(&symbols->strings);
    RELEASE(&symbols->frames);
    RELEASE(&symbols->sites);
    HASH_CLEAR(hh, symbols->model_calls);
}
