#include "search.h"

#include "python/python_attributes.h"
#include "python/python_locals.h"
#include "trace/recorder.h"
#include "walk_clock.h"

#include <stdlib.h>
#include <string.h>

/* For the program's own objects, for its libraries' frames, and for their modules. What is long gets the rest. */
enum { PROGRAM_US = 4000, LIBRARY_FRAMES_US = 2500, LIBRARY_MODULES_US = 3000, LONG_OBJECTS_US = 2000 };
enum { HANDLED_US = 1000 };
enum { MOST_NODES = 1 << 16, MOST_TENSORS = 1 << 14, FIRST_REFERENCES = 256, REFERENCES_PER_LOOK_AT_CLOCK = 128 };

enum { MOST_REPEATS = 1024, MOST_NUMBERS = 1 << 13, LARGEST_SETTINGS = 64, MOST_HANDLED = 16 };

static struct search search;
static LIST_OF(struct python_frame) frames;
static uint64_t deadline, references;
static size_t expanded;
static bool is_late, is_in_program, has_graphs;

static bool has_time(void)
{
    if (++references % REFERENCES_PER_LOOK_AT_CLOCK == 0 && walk_clock_is_past(deadline))
        is_late = true;
    return !is_late && search.nodes.count < MOST_NODES && search.tensors.count < MOST_TENSORS;
}

static void allow(uint64_t microseconds)
{
    deadline = walk_clock_now() + microseconds;
    is_late = false;
}

static struct node *node_at(uint32_t index)
{
    return &search.nodes.items[index];
}

static bool is_library_file(py_object *file)
{
    const char *path = py_text(file);
    return !path || strstr(path, "-packages/") || strstr(path, "/lib/python3") || !strncmp(path, "<frozen", 7);
}

static bool is_module(py_object *object)
{
    return py_type(object) == py.PyModule_Type;
}

/* Such as buffer.copy_ or rows.append. A plain function of C's has its module there. */
static bool is_bound_method(py_object *function)
{
    py_object *self = AT(py_object *, function, PY_METHOD_SELF);
    return self && py_is(self, IS_COLLECTED) && !py_is(self, IS_TYPE) && !is_module(self);
}

/* Python stops tracking a container that can hold no tensor. Most functions and classes hold none either. */
static bool may_lead_to_tensors(py_object *object)
{
    if (!object || !py_is(object, IS_COLLECTED))
        return false;
    if (py_type(object) == py.PyCFunction_Type)
        return is_in_program && is_bound_method(object);
    if (py_type(object) == py.PyFunction_Type)
        return is_in_program && (py.PyFunction_GetClosure(object) || py.PyFunction_GetDefaults(object));
    if (py_is(object, IS_TYPE))
        return AT(unsigned long, object, TYPE_FLAGS) & IS_HEAP_TYPE;
    return (is_in_program || !is_module(object)) && py.PyObject_GC_IsTracked(object);
}

static bool is_small_dict(py_object *object)
{
    return py_is(object, IS_DICT) && py.PyDict_Size(object) <= LARGEST_SETTINGS;
}

/* NumPy's is what a schedule that calls np.cos gives. */
static bool is_float(py_object *object)
{
    return py_type(object) == py.PyFloat_Type ||
           (!py_is(object, IS_STRING) && !strcmp(AT(char *, py_type(object), TYPE_NAME), "numpy.float64"));
}

static bool may_lead_to_numbers(py_object *object)
{
    return has_graphs && is_in_program && object &&
           (py_is(object, IS_COLLECTED) ? is_small_dict(object)
                                        : py_type(object) == py.PyLong_Type || is_float(object));
}

static bool is_of_interest(py_object *object)
{
    return may_lead_to_tensors(object) || may_lead_to_numbers(object);
}

/* Only one with a name: the items of lists and of large dicts are data. */
static void take_number(struct node found)
{
    py_object *holder = found.parent ? node_at(found.parent)->object : found.owner;
    bool has_name = found.edge == EDGE_INNER
                        ? py_is(holder, IS_HEAP_TYPE)
                        : found.key && py_is(found.key, IS_STRING) && (found.edge != EDGE_KEY || is_small_dict(holder));
    if (!has_name || search.numbers.count == MOST_NUMBERS)
        return;
    struct found_number number = {found, mix(mix(0, (uintptr_t)holder), (uintptr_t)found.key ?: found.index) ?: 1,
                                  .is_float = is_float(found.object)};
    number.value =
        number.is_float ? AT(uint64_t, found.object, PY_FLOAT_VALUE) : py.PyLong_AsUnsignedLongLongMask(found.object);
    LIST_APPEND(&search.numbers, number);
}

bool search_add_leaf(struct search *done, struct node leaf, uint32_t *index)
{
    leaf.is_leaf = true;
    *index = done->nodes.count;
    return LIST_APPEND(&done->nodes, leaf);
}

static void take_repeat(struct node found)
{
    struct found_tensor repeat = {.facts = facts_of_tensor(found.object)};
    if (repeat.facts.address && search_add_leaf(&search, found, &repeat.node))
        LIST_APPEND(&search.repeats, repeat);
}

/* Its list of groups lies in an optimizer, or in the optimizer's __dict__. */
static bool is_parameter_group(const struct node *found)
{
    if (found->edge != EDGE_INDEX || !py_is(found->object, IS_DICT))
        return false;
    const struct node *holder = node_at(node_at(found->parent)->parent);
    return holder->kind == OBJECT_OPTIMIZER || node_at(holder->parent)->kind == OBJECT_OPTIMIZER;
}

static bool is_ancestor(uint32_t node, uint32_t of)
{
    while (of != NO_NODE && of != node)
        of = node_at(of)->parent;
    return of == node;
}

static bool is_named_model(const struct node *variable)
{
    return strstr(py_text(variable->key) ?: "", "model");
}

/* People know a parameter by its place in the model, whichever other variable happens to hold either. */
static void reach(struct node found)
{
    if (!is_of_interest(found.object))
        return;
    if (!py_is(found.object, IS_COLLECTED))
        return take_number(found);
    uint32_t known = map_get(&search.node_of_object, (uintptr_t)found.object);
    if (!known) {
        found.kind = kind_of_object(found.object);
        if (found.kind != OBJECT_MACHINERY && LIST_APPEND(&search.nodes, found))
            map_put(&search.node_of_object, (uintptr_t)found.object, search.nodes.count - 1);
    } else if (found.edge == EDGE_VARIABLE && node_at(known)->edge == EDGE_VARIABLE && is_in_program) {
        if (is_named_model(&found) && !is_named_model(node_at(known))) {
            node_at(known)->key = found.key;
            node_at(known)->owner = found.owner;
        }
    } else if ((found.edge == EDGE_MEMBER || is_parameter_group(&found)) && node_at(known)->edge != found.edge &&
               !is_ancestor(known, found.parent)) {
        struct node *node = node_at(known);
        *node = (struct node){found.object,     found.key,  NULL,       found.parent, 0,
                              node->references, found.edge, node->kind, found.role,   .is_long = node->is_long};
    } else if (has_graphs && found.edge != EDGE_VARIABLE && node_at(known)->kind == OBJECT_TENSOR &&
               search.repeats.count < MOST_REPEATS) {
        take_repeat(found);
    }
}

/* The references of one object that are to be followed now. */
struct span {
    uint32_t parent, next, first, end;
};

static bool follow(struct span *span, struct node child)
{
    if (span->next == span->end || !has_time()) {
        node_at(span->parent)->is_long = true;
        return false;
    }
    child.parent = span->parent;
    child.index = span->next++;
    if (child.index >= span->first)
        reach(child);
    return true;
}

static void follow_dict(struct span *span, py_object *dict, struct node pattern)
{
    for (ssize_t at = 0; py.PyDict_Next(dict, &at, &pattern.key, &pattern.object) && follow(span, pattern);) {
    }
}

static int follow_inner(py_object *object, void *span)
{
    return !follow(span, (struct node){py_is(object, IS_TYPE) && !is_in_program ? NULL : object, .edge = EDGE_INNER});
}

/* torch.compile's wrapper is not the model that people know, unless it has taken over its variable. */
static bool has_better_name(py_object *wrapped, uint32_t wrapper)
{
    uint32_t known = wrapped ? map_get(&search.node_of_object, (uintptr_t)wrapped) : NO_NODE;
    return known && (is_named_model(node_at(known)) || !is_named_model(node_at(wrapper)));
}

static void follow_members(struct span *span, struct py_attributes attributes)
{
    static const struct {
        const char *name;
        enum tensor_role role;
    } tables[] = {{"_parameters", TENSOR_PARAMETER}, {"_buffers", TENSOR_BUFFER}, {"_modules", TENSOR_OTHER}};
    py_object *key, *value;
    span->end = UINT32_MAX;
    for (ssize_t at = 0; py_next_attribute(&attributes, &at, &key, &value);) {
        if (!is_of_interest(value) || (py_is(value, IS_DICT) && !py.PyDict_Size(value)))
            continue;
        size_t table = py_is(value, IS_DICT) ? 0 : COUNT_OF(tables);
        while (table < COUNT_OF(tables) && strcmp(py_text(key) ?: "", tables[table].name) != 0)
            table++;
        if (table < COUNT_OF(tables) && has_better_name(py.PyDict_GetItemString(value, "_orig_mod"), span->parent))
            follow_dict(span, value, (struct node){.edge = EDGE_ATTRIBUTE});
        else if (table < COUNT_OF(tables))
            follow_dict(span, value, (struct node){.edge = EDGE_MEMBER, .role = tables[table].role});
        else
            follow(span, (struct node){value, key, .edge = EDGE_ATTRIBUTE});
    }
}

static void follow_function(struct span *span, py_object *function)
{
    py_object *closure = py.PyFunction_GetClosure(function);
    for (size_t i = 0, cells = closure ? AT(size_t, closure, PY_LENGTH) : 0; i < cells; i++)
        follow(span,
               (struct node){AT(py_object *, py.PyTuple_GetItem(closure, (ssize_t)i), PY_CELL_CONTENTS),
                             python_closure_name(py.PyFunction_GetCode(function), i, cells), .edge = EDGE_CLOSURE});
    follow(span, (struct node){py.PyFunction_GetDefaults(function), .edge = EDGE_INNER});
}

static void follow_variable(const char *name, const uintptr_t *place, void *span)
{
    follow(span, (struct node){python_variable_value(place), name, .edge = EDGE_ATTRIBUTE});
}

/* No object has an odd address. */
static uintptr_t key_of_root(const char *frame_or_globals)
{
    return (uintptr_t)frame_or_globals + 1;
}

/* A function that still runs holds its own variables. */
static void follow_frame_if_left(struct python_frame frame, void *span)
{
    if (!map_get(&search.node_of_object, key_of_root(frame.frame)))
        python_visit_variables(frame, follow_variable, span);
}

static void add_tensor(uint32_t node, struct tensor_facts facts)
{
    if (facts.address)
        LIST_APPEND(&search.tensors, ((struct found_tensor){node, facts}));
}

/* A subclass such as DTensor keeps its memory in an attribute. */
static void take_tensor(uint32_t index)
{
    py_object *tensor = node_at(index)->object, *object;
    struct tensor_facts facts = facts_of_tensor(tensor);
    add_tensor(index, facts);
    if (facts.graph_depth || (node_at(index)->kind != OBJECT_PARAMETER && node_at(index)->edge != EDGE_MEMBER))
        return;
    facts = facts_of_gradient(tensor, &object);
    struct node gradient = {.parent = index, .edge = EDGE_GRADIENT};
    if (facts.address && LIST_APPEND(&search.nodes, gradient)) {
        add_tensor(search.nodes.count - 1, facts);
    } else if (object) {
        gradient.object = object;
        reach(gradient);
    }
}

/* The program's, or one that the library's module which is being searched has defined. */
static bool is_own_class(const struct node *class)
{
    const char *module = py_text(py_module_of_type(class->object));
    if (!module || (class->edge == EDGE_VARIABLE && !strcmp(module, py_text(class->owner) ?: "")))
        return module;
    return !strcmp(module, "__main__") || !is_library_file(py_global(module, "__file__"));
}

static void follow_references(struct span span)
{
    py_object *object = node_at(span.parent)->object, *attributes;
    enum object_kind kind = node_at(span.parent)->kind;
    if (py_is(object, IS_DICT)) {
        follow_dict(&span, object, (struct node){.edge = EDGE_KEY});
    } else if (py_is(object, IS_LIST | IS_TUPLE)) {
        __typeof__(py.PyList_GetItem) item = py_is(object, IS_LIST) ? py.PyList_GetItem : py.PyTuple_GetItem;
        for (ssize_t i = 0;
             i < AT(ssize_t, object, PY_LENGTH) && follow(&span, (struct node){item(object, i), .edge = EDGE_INDEX});
             i++) {
        }
    } else if (is_module(object)) {
        if (!is_library_file(py.PyDict_GetItemString(attributes = py.PyModule_GetDict(object), "__file__")))
            follow_dict(&span, attributes, (struct node){.edge = EDGE_ATTRIBUTE});
    } else if (py_is(object, IS_TYPE)) {
        bool was_in_program = is_in_program; /* a class's methods lead only to more code */
        is_in_program = false;
        if (is_own_class(node_at(span.parent)) && (attributes = AT(py_object *, object, TYPE_DICT)))
            follow_dict(&span, attributes, (struct node){.edge = EDGE_ATTRIBUTE});
        is_in_program = was_in_program;
    } else if (py_type(object) == py.PyFunction_Type) {
        follow_function(&span, object);
    } else if (py_type(object) == py.PyTraceBack_Type) {
        python_visit_traceback(object, follow_frame_if_left, &span);
    } else if (kind == OBJECT_MODULE) {
        follow_members(&span, py_attributes_of(object));
    } else {
        py_visit_references(object, follow_inner, &span);
    }
    if (py_is(object, IS_DICT | IS_LIST) && py_is(object, IS_HEAP_TYPE) && span.next < FIRST_REFERENCES)
        py_visit_references(object, follow_inner, &span); /* a subclass has attributes too */
    node_at(span.parent)->references = span.next;
}

/* Returns whether it got to the end. What it did not get to is left, so that the next roots have their turn. */
static bool expand_new_nodes(void)
{
    for (; expanded < search.nodes.count && has_time(); expanded++) {
        const struct node *node = node_at(expanded);
        if (node->is_leaf)
            continue;
        if (node->kind == OBJECT_TENSOR || node->kind == OBJECT_PARAMETER) {
            take_tensor(expanded);
            references += REFERENCES_PER_LOOK_AT_CLOCK / 8 - 1 - references % (REFERENCES_PER_LOOK_AT_CLOCK / 8);
        }
        if (node_at(expanded)->object)
            follow_references((struct span){expanded, .end = FIRST_REFERENCES});
    }
    bool is_whole = expanded == search.nodes.count;
    expanded = search.nodes.count;
    return is_whole;
}

static void expand_long_objects(size_t nodes_of_program)
{
    bool is_whole = true;
    for (uint32_t index = 1; index < search.nodes.count && is_whole; index++) {
        if (!node_at(index)->is_long)
            continue;
        node_at(index)->is_long = false;
        /* Half of the time is for what they lead to. */
        uint64_t end = deadline, now = walk_clock_now();
        deadline = now + (end > now ? (end - now) / 2 : 0);
        follow_references((struct span){index, .first = FIRST_REFERENCES, .end = MOST_NODES / 2});
        deadline = end;
        is_late = false;
        is_whole = expand_new_nodes() && !node_at(index)->is_long;
        if (!is_whole)
            search.reach = index >= nodes_of_program && search.reach ? REACHED_PROGRAM : REACHED_PART;
    }
}

/* ---- Roots */

static void add_variable(const char *name, const uintptr_t *place, void *function)
{
    reach((struct node){python_variable_value(place), name, function, .edge = EDGE_VARIABLE});
}

static void add_globals(py_object *globals)
{
    if (!globals || !py_is(globals, IS_DICT) || map_get(&search.node_of_object, key_of_root(globals)))
        return;
    map_put(&search.node_of_object, key_of_root(globals), true);
    struct node root = {.owner = py.PyDict_GetItemString(globals, "__name__"), .edge = EDGE_VARIABLE};
    for (ssize_t at = 0; py.PyDict_Next(globals, &at, &root.key, &root.object) && has_time();)
        if (is_of_interest(root.object) &&
            strncmp(py_text(root.key) ?: "__", "__", 2) != 0) /* Python's, and Dynamo's */
            reach(root);
}

static void add_frame(struct python_frame frame, void *unused)
{
    (void)unused;
    if (frames.count < MOST_NODES && LIST_APPEND(&frames, frame))
        map_put(&search.node_of_object, key_of_root(frame.frame), true);
}

/* Its arguments are an exception on its way out, whose tensors have better names in the functions that it left. */
static bool ends_with_block(struct python_frame frame)
{
    return !strcmp(py_text(frame.function) ?: "", "__exit__");
}

/* The main thread is listed last, and each thread's outermost frame. */
static void add_frames(bool of_libraries)
{
    for (size_t i = frames.count; i-- && has_time();) {
        if (is_library_file(frames.items[i].file) != of_libraries || ends_with_block(frames.items[i]))
            continue;
        if (!of_libraries)
            add_globals(frames.items[i].globals);
        python_visit_variables(frames.items[i], add_variable, (void *)frames.items[i].function);
    }
}

/* Plugins are imported last, and come first. */
static void add_library_modules(void)
{
    LIST_OF(py_object *) namespaces = {0};
    py_object *name, *module;
    if (!recorder_enter())
        return;
    for (ssize_t at = 0; py.PyDict_Next(py.PyImport_GetModuleDict(), &at, &name, &module);)
        if (is_module(module) && python_namespace_was_on_stack(py.PyModule_GetDict(module)))
            LIST_APPEND(&namespaces, py.PyModule_GetDict(module));
    recorder_leave();
    allow(LIBRARY_MODULES_US);
    while (namespaces.count && has_time()) {
        add_globals(namespaces.items[--namespaces.count]);
        uint64_t end = deadline, share = walk_clock_now() + LIBRARY_MODULES_US / 8;
        deadline = share < end ? share : end;
        if (!expand_new_nodes())
            search.reach = search.reach ? REACHED_PROGRAM : REACHED_PART;
        is_late = walk_clock_is_past(deadline = end);
    }
    search.reach = namespaces.count && search.reach ? REACHED_PROGRAM : search.reach;
    free(namespaces.items);
}

static void search_libraries(bool in_modules_too)
{
    uint64_t began = walk_clock_now();
    is_in_program = false;
    allow(LIBRARY_FRAMES_US);
    add_frames(true);
    bool is_whole = expand_new_nodes();
    if (!in_modules_too)
        return;
    if (is_whole && search.reach)
        search.reach = REACHED_LIBRARIES;
    add_library_modules();
    search.microseconds_in_libraries = walk_clock_now() - began;
}

/* These come last, so that they get only what nothing else holds. */
static void search_handled_exceptions(py_object *exception)
{
    allow(HANDLED_US);
    for (int depth = 0; depth < MOST_HANDLED && (exception = py.PyException_GetContext(exception)); depth++) {
        py.Py_DecRef(exception); /* the later one holds it */
        reach((struct node){exception, .edge = EDGE_HANDLED});
    }
    expand_new_nodes();
}

struct search search_for_tensors(enum roots roots, bool with_graphs, struct raised_exception exception)
{
    has_graphs = with_graphs;
    search = (struct search){0};
    frames.count = 0;
    if (!LIST_APPEND(&search.nodes, (struct node){0}))
        return search;
    expanded = search.nodes.count;
    for (const char *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main()); thread;
         thread = py.PyThreadState_Next(thread))
        python_visit_frames(thread, add_frame, NULL);
    python_visit_traceback(exception.traceback, add_frame, NULL);
    is_in_program = true;
    allow(PROGRAM_US);
    add_frames(false);
    py_object *main_module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "__main__");
    add_globals(main_module && is_module(main_module) ? py.PyModule_GetDict(main_module) : NULL);
    search.reach = expand_new_nodes() ? REACHED_PROGRAM : REACHED_PART;
    size_t nodes_of_program = search.nodes.count;
    if (roots != ROOTS_OF_PROGRAM)
        search_libraries(roots == ROOTS_OF_LIBRARIES);
    allow(LONG_OBJECTS_US);
    expand_long_objects(nodes_of_program);
    if (exception.value)
        search_handled_exceptions(exception.value);
    return search;
}

void search_release(struct search *done)
{
    free(done->nodes.items);
    free(done->tensors.items);
    free(done->repeats.items);
    free(done->numbers.items);
    map_clear(&done->node_of_object);
}
