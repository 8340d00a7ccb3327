#include "symbols.h"

#include "support/input_limits.h"
#include "support/table.h"

#include <limits.h>

const struct frame unknown_frame = {.file = "", .function = "", .scope = "", .library = ""};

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

/* pip writes such a script for each command that a package declares. */
static bool is_console_script(const struct frame *frame)
{
    return !strcmp(frame->function, "<module>") && !strchr(base_name(frame->file), '.') &&
           ends_with(frame->file, format("/bin/%s", base_name(frame->file)));
}

static enum owner owner_of_package(const struct symbols *symbols, const struct frame *frame, const struct frame *caller)
{
    const char *package = package_of(frame->file);
    if (is_known_library(package))
        return OWNER_LIBRARY;
    const struct frame *own = frame_of(symbols, caller->own_frame);
    bool is_called_back = caller->deeper.is_driven && caller->deeper.library > caller->deeper.package;
    return own->owner < OWNER_USER || is_called_back || !strcmp(package, package_of(own->file)) ? OWNER_USER
                                                                                                : OWNER_PACKAGE;
}

static enum owner owner_of_python(const struct symbols *symbols, const struct frame *frame, const struct frame *caller)
{
    /* Inductor's output lies in a cache folder of any name, so it is known by who calls it. */
    if (file_has_trait(frame->file, FRAME_PYTHON_FRAMEWORK) || caller->in_compiled_code)
        return OWNER_FRAMEWORK;
    if (*frame->file == '<') {
        bool typed_in = !strcmp(frame->file, "<string>") && (!caller->defined || !strcmp(caller->file, "<string>"));
        return file_has_trait(frame->file, FRAME_PYTHON_PROMPT) ? OWNER_USER
               : typed_in                                       ? OWNER_LAUNCHER
                                                                : OWNER_FRAMEWORK;
    }
    if (file_has_trait(frame->file, FRAME_PYTHON_PACKAGE))
        return owner_of_package(symbols, frame, caller);
    if (file_has_trait(frame->file, FRAME_PYTHON_STANDARD_LIBRARY))
        return OWNER_FRAMEWORK;
    return is_console_script(frame) ? OWNER_LAUNCHER : OWNER_USER;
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

struct first_frame {
    uint64_t key;
    uint32_t frame;
    UT_hash_handle hh;
};

/* The first frame that came with the key stands for all that do. */
static uint32_t first_frame_with(struct symbols *symbols, uint64_t key, uint32_t id)
{
    struct first_frame *first = TABLE_ENSURE(symbols->first_frames, key);
    return first->frame = first->frame ?: id;
}

/* One line may make several calls, as in `criterion(model(x))`, so a call is known by its line and its callee. */
static uint32_t name_model_call(struct symbols *symbols, uint32_t id, const struct frame *callee, uint32_t line)
{
    return first_frame_with(symbols, mix(mix(line, hash_string(callee->file)), hash_string(callee->function)), id);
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
        frame->model_call =
            name_model_call(symbols, id, frame, caller->deeper.is_driven ? caller->deeper.library : caller->own_frame);
}

static void find_optimizer_call(struct frame *frame, uint32_t id, const struct frame *caller)
{
    bool enters = in_file(frame, FRAME_OPTIMIZER) || frame->routines & routines_that(ROLE_PRECEDES_OPTIMIZER) ||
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
    /* Any optimizer imports the compiler. */
    frame->in_compiler =
        caller->in_compiler || (in_file(frame, FRAME_COMPILER) && strcmp(frame->function, "<module>") != 0);
    frame->builds_model =
        caller->builds_model || (!frame->native && function_has_trait(frame->function, FRAME_BUILDS_MODEL));
    /* Modules have a __getitem__ too, and a function that runs the model is no loader, whatever its name. */
    bool loads = in_file(frame, FRAME_LOADS_DATA) ||
                 (frame->owner != OWNER_FRAMEWORK && function_has_trait(frame->function, FRAME_LOADS_DATA));
    frame->data_call = frame->model_call || frame->optimizer_call ? 0 : caller->data_call ?: loads ? frame->caller : 0;
}

/* `routine` has the frame's own bit, if it is one. */
static void describe_libraries(struct symbols *symbols, struct frame *frame, const struct frame *caller,
                               routine_set routine)
{
    symbols->routines |= frame->routines = caller->routines | routine;
    frame->step_line = caller->step_line;
    if (routine & (routines_that(ROLE_MAKES_ENGINE_STEP) | routines_that(ROLE_MAKES_TOKENS)) && !caller->step_line &&
        !(frame->routines & routines_that(ROLE_STARTS_UP)))
        frame->step_line = first_frame_with(symbols, mix(hash_string(frame->file), frame->line), frame->id);
    if (frame->owner == OWNER_USER)
        return;
    frame->deeper = caller->deeper;
    if (frame->owner == OWNER_PACKAGE && !frame->native)
        frame->deeper = (struct deeper_frames){.package = frame->id};
    if (frame->owner != OWNER_LIBRARY)
        return;
    frame->deeper.library = frame->id;
    frame->deeper.routine = routine ? frame->id : frame->deeper.routine;
    frame->deeper.is_driven |= (routine & ~routines_that(ROLE_WORKS) & ~routines_that(ROLE_PRECEDES_OPTIMIZER) &
                                ~routines_that(ROLE_LOADS_CHECKPOINT) & ~routines_that(ROLE_MAKES_STATE)) ||
                               frame->own_frame == frame->id;
}

/* Whatever a test calls is part of it. Otherwise the innermost name counts. */
static void describe_phase(struct frame *frame, const struct frame *caller)
{
    static const enum frame_trait traits[] = {[PHASE_EVALUATION] = FRAME_EVALUATES,
                                              [PHASE_CHECKPOINT] = FRAME_SAVES,
                                              [PHASE_WARM_UP] = FRAME_WARMS_UP,
                                              [PHASE_TRIAL] = FRAME_RUNS_TRIAL,
                                              [PHASE_BENCHMARK] = FRAME_MEASURES};
    frame->phase_frame = caller->phase_frame;
    frame->phase = caller->phase;
    if (frame->native || frame->owner == OWNER_FRAMEWORK || caller->phase == PHASE_TEST ||
        frame->routines & routines_that(ROLE_STARTS_UP))
        return;
    enum phase_kind kind = frame->routines & routines_that(ROLE_RUNS_TEST) ? PHASE_TEST : PHASE_EVALUATION;
    while (kind < PHASE_TEST && !function_has_trait(frame->function, traits[kind]))
        kind++;
    if (kind < PHASE_TEST || frame->routines & routines_that(ROLE_RUNS_TEST)) {
        frame->phase_frame = frame->id;
        frame->phase = kind;
    }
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
    enum routine found = frame.native ? ROUTINE_COUNT : routine_of(frame.file, frame.function);
    routine_set routine = found < ROUTINE_COUNT ? (routine_set)1 << found : 0;
    frame.caller = routine & routines_that(ROLE_BEGINS_PROCESS) ? 0 : frame.caller;
    const struct frame *caller = frame_of(symbols, frame.caller);
    frame.defined = true;
    frame.id = id;
    if ((frame.depth = caller->depth + 1) > MOST_FRAMES_IN_STACK)
        refuse_beyond_limit(symbols->trace_name, MOST_FRAMES_IN_STACK, "frames in a stack");
    frame.owner = frame.native                                   ? owner_of_native(&frame, caller)
                  : routine & routines_that(ROLE_BEGINS_PROCESS) ? OWNER_FRAMEWORK
                                                                 : owner_of_python(symbols, &frame, caller);
    bool own = frame.owner != OWNER_FRAMEWORK;
    frame.own_frame = own && frame.owner >= frame_of(symbols, caller->own_frame)->owner ? id : caller->own_frame;
    frame.own_path = own ? mix(mix(caller->own_path, hash_string(frame.file)), frame.line) : caller->own_path;
    frame.python_frame = frame.native ? caller->python_frame : id;
    describe_libraries(symbols, &frame, caller, routine);
    describe_calls(symbols, &frame, id, caller);
    frame.calls = (uint64_t)frame.model_call << 32 | frame.optimizer_call << 2 | frame.in_backward << 1 | frame.defined;
    frame.calls = frame.step_line ? mix(frame.calls, frame.step_line) >> 1 : frame.calls;
    describe_phase(&frame, caller);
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
                                    .scope = string_of(symbols, frame->scope),
                                    .line = frame->line});
    } else if (record->tag == TAG_native_frame) {
        const struct record_native_frame *frame = &record->native_frame;
        define_frame(symbols, frame->id,
                     (struct frame){.native = true,
                                    .caller = frame->caller,
                                    .file = string_of(symbols, frame->module),
                                    .function = string_of(symbols, frame->build_id),
                                    .scope = "",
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
    HASH_CLEAR(hh, symbols->first_frames);
}

/* On autograd's threads only PyTorch may be at work, and then it is the call of backward() that tells. */
const struct frame *deepest_frame(const struct symbols *symbols, struct site site)
{
    const struct frame *frame = frame_of(symbols, site.stack);
    return frame->own_frame || !site.context ? frame : frame_of(symbols, site.context);
}

bool site_is_driven(const struct symbols *symbols, struct site site)
{
    const struct frame *frame = deepest_frame(symbols, site), *context = frame_of(symbols, site.context);
    bool is_hook = frame_of(symbols, frame->own_frame)->owner == OWNER_LIBRARY && context->own_frame;
    return (is_hook ? context : frame)->deeper.is_driven;
}

uint32_t frame_below_user(const struct symbols *symbols, struct site site)
{
    struct deeper_frames deeper = deepest_frame(symbols, site)->deeper;
    return deeper.library && site_is_driven(symbols, site) ? deeper.library : deeper.package;
}
