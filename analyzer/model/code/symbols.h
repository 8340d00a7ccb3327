/* A process's strings, stacks and tensor sites, and what each stack says about the code that ran. */
#pragma once

#include "frameworks.h"
#include "place.h"
#include "read/records.h"

/* Whose code a frame is, from least to most likely to be what the user can change. */
enum owner {
    OWNER_FRAMEWORK,
    OWNER_LAUNCHER, /* a console script, or the text of `python -c` */
    OWNER_LIBRARY,
    OWNER_PACKAGE, /* installed, unknown, and called by the user: a library, or else the user's own */
    OWNER_USER,    /* also an unknown package that is the program, or that a library calls back */
};

/* The frames that lie deeper than the user's innermost line. Each is the innermost of its kind, or 0. */
struct deeper_frames {
    uint32_t package, library, routine;
    bool is_driven; /* a library's loop makes the decisions */
};

enum phase_kind {
    PHASE_START_UP,
    PHASE_TRAINING,
    PHASE_SERVING,
    PHASE_IDLE,
    PHASE_LOOP,
    /* These can be told from a function on the stack. */
    PHASE_EVALUATION,
    PHASE_CHECKPOINT,
    PHASE_WARM_UP,
    PHASE_TRIAL,
    PHASE_BENCHMARK,
    PHASE_TEST,
};

struct frame {
    bool defined, native;
    uint32_t id, caller, depth;
    const char *file;     /* native: the module */
    const char *function; /* native: the module's build id */
    const char *scope;    /* the class or function around the function, or "" */
    uint64_t line;        /* native: the offset in the module */
    enum owner owner;

    /* The rest describes the whole stack that ends in this frame. */
    uint32_t own_frame; /* the innermost frame of the likeliest owner; 0 if all are the framework's */
    struct deeper_frames deeper;
    routine_set routines;
    uint32_t phase_frame; /* the one whose function names the phase, or 0 */
    enum phase_kind phase;
    uint32_t step_line;      /* a frame that stands for the line that a library's step has got to, or 0 */
    uint32_t python_frame;   /* the innermost one */
    uint32_t model_call;     /* a frame that stands for the outermost call of a model or a graph under way */
    uint32_t optimizer_call; /* the frame that called an optimizer, if one is at work */
    uint32_t data_call;      /* the frame that asked for data, if that is being loaded */
    uint64_t calls;          /* all that steps are inferred from, in one word */
    uint64_t own_path;       /* a hash of the lines that are not the framework's */
    const char *library;     /* the innermost native module that does more than pass calls on to the driver */
    bool in_torch_allocator, in_tree_pool; /* the latter: cudagraph trees fill their pool here, outside any capture */
    bool dispatches_call;                  /* on the way from a line of the program into such a call */
    bool in_backward, in_cudagraph_trees, in_compiled_code, in_compiler, builds_model;
};

/* A stack that asks for a size on a device, all within the limits that the model's tables count on. */
struct request {
    const struct frame *frame;
    uint64_t size;
    uint32_t stack, device;
};

struct symbols {
    const char *trace_name;
    uint64_t id_limit;
    string_list strings;
    VECTOR(struct frame) frames;
    VECTOR(struct request) sites;
    struct first_frame *first_frames;
    routine_set routines; /* of all the stacks */
};

struct symbols symbols_for(const struct trace *trace);
void symbols_release(struct symbols *symbols);
/* Takes the record if it is a definition. */
void symbols_define(struct symbols *symbols, const struct record *record);

/* An id that is 0, or was lost with a damaged chunk, gives an empty answer. */
const char *string_of(const struct symbols *symbols, uint32_t id);

/* Of a site's stack and its context, the one that tells what lies deeper than the user's line. */
const struct frame *deepest_frame(const struct symbols *symbols, struct site site);
bool site_is_driven(const struct symbols *symbols, struct site site);
/* The frame that says more than the user's innermost line, or 0 if that says enough. */
uint32_t frame_below_user(const struct symbols *symbols, struct site site);

extern const struct frame unknown_frame;

static inline const struct frame *frame_of(const struct symbols *symbols, uint32_t id)
{
    return id < symbols->frames.count ? &symbols->frames.items[id] : &unknown_frame;
}

static inline bool is_on_stack(const struct symbols *symbols, uint32_t id, uint32_t stack)
{
    while (stack > id)
        stack = frame_of(symbols, stack)->caller;
    return stack == id;
}

static inline struct request request_for(const struct symbols *symbols, uint32_t stack, uint64_t size, uint64_t device)
{
    return (struct request){frame_of(symbols, stack), MIN(size, INT64_MAX), stack <= symbols->id_limit ? stack : 0,
                            device % TRACE_MAX_DEVICES};
}

static inline const struct request *site_of(const struct symbols *symbols, uint32_t id)
{
    static const struct request none = {.frame = &unknown_frame};
    return LIKELY(id < symbols->sites.count) ? &symbols->sites.items[id] : &none;
}
