#include "paths.h"

#include "base/redact.h"
#include "collections.h"
#include "python/python_attributes.h"
#include "trace/definitions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A dict or a tuple with more items than this is a collection, and not a record. So is a dict of ids. */
enum { LARGEST_RECORD = 16, DEEPEST = 64 };

/* PyMemberDef */
struct member {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *documentation;
};

static const char *slot_holding(py_object *object, py_object *value)
{
    enum { ANY_OBJECT = 6, OBJECT_IF_SET = 16 };
    for (py_object *type = py_type(object); type; type = AT(py_object *, type, TYPE_BASE))
        for (const struct member *slot = AT(struct member *, type, TYPE_MEMBERS); slot && slot->name; slot++)
            if ((slot->type == ANY_OBJECT || slot->type == OBJECT_IF_SET) &&
                AT(py_object *, object, slot->offset) == value)
                return slot->name;
    return NULL;
}

/* "" for the object's own __dict__, and NULL if it is no attribute. */
static const char *attribute_holding(py_object *object, py_object *value)
{
    struct py_attributes attributes = py_attributes_of(object);
    py_object *key, *found;
    if (attributes.dict == value)
        return "";
    for (ssize_t at = 0; py_next_attribute(&attributes, &at, &key, &found);)
        if (found == value)
            return py_text(key);
    return NULL;
}

static const char *name_of_inner(const struct node *holder, const struct node *node)
{
    if (node->object == py_type(holder->object))
        return "__class__";
    if (py_type(holder->object) == py.PyFunction_Type)
        return "__defaults__";
    return slot_holding(holder->object, node->object) ?: attribute_holding(holder->object, node->object);
}

/* What a wrapper adds to a name is no part of it. */
static void label_attribute(struct path *path, const char *name)
{
    static const char *const wrappers[] = {
        "", "__dict__", "_orig_mod", "_local_tensor", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"};
    for (size_t i = 0; name && i < COUNT_OF(wrappers); i++)
        if (!strcmp(name, wrappers[i]))
            return;
    snprintf(path->label, sizeof path->label, ".%s", name ?: "*");
}

static void label_item(struct path *path, const struct node *holder)
{
    strcpy(path->label, "[*]");
    if (path->container)
        return;
    path->container = holder->object;
    path->length = py_is(holder->object, IS_DICT)              ? (uint64_t)py.PyDict_Size(holder->object)
                   : py_is(holder->object, IS_LIST | IS_TUPLE) ? AT(uint64_t, holder->object, PY_LENGTH)
                   : holder->is_long                           ? 0
                                     : holder->references - py_is(holder->object, IS_HEAP_TYPE);
}

/* One with a limit refers to its keys and results itself, and one without to a dict of them. */
static void label_cache(struct paths *paths, struct path *path, py_object *function)
{
    if (paths->last_cache.function != function)
        paths->last_cache = (struct known_cache){function, limit_of(function), length_of_limited_cache(function)};
    snprintf(path->label, sizeof path->label, TRACE_PATH_CACHE "%s", paths->last_cache.limit ? "[*]" : "");
    if (path->container || !paths->last_cache.limit)
        return;
    path->container = function;
    path->length = paths->last_cache.length;
}

static bool is_in_cache_of(py_object *function, py_object *inner)
{
    return is_cached_function(function) && !py_is(inner, IS_TYPE) && py_attributes_of(function).dict != inner &&
           py_attribute(function, "__wrapped__") != inner;
}

static void label(struct paths *paths, struct path *path, const struct search *search, const struct node *node)
{
    const struct node *holder = &search->nodes.items[node->parent];
    bool is_of_attributes = holder->edge == EDGE_INNER && !*paths->all.items[holder->path].label &&
                            py_type(holder->object) == py.PyDict_Type;
    const char *key = py_text(node->key);
    if (node->edge == EDGE_VARIABLE)
        snprintf(path->label, sizeof path->label, "%s", key ?: "*");
    else if (node->edge == EDGE_HANDLED)
        strcpy(path->label, "<handled exception>");
    else if (node->edge == EDGE_INNER && py_type(node->object) == py.PyTraceBack_Type)
        strcpy(path->label, TRACE_PATH_TRACEBACK);
    else if (node->edge == EDGE_INNER && is_in_cache_of(holder->object, node->object))
        label_cache(paths, path, holder->object);
    else if (node->edge == EDGE_ATTRIBUTE || node->edge == EDGE_MEMBER || (node->edge == EDGE_KEY && is_of_attributes))
        label_attribute(path, key);
    else if (node->edge == EDGE_CLOSURE)
        snprintf(path->label, sizeof path->label, ".<closure>.%s", key ?: "*");
    else if (node->edge == EDGE_GRADIENT)
        label_attribute(path, "grad");
    else if (node->edge == EDGE_KEY && key && py.PyDict_Size(holder->object) <= LARGEST_RECORD && may_record_key(key) &&
             !strpbrk(key, "0123456789"))
        snprintf(path->label, sizeof path->label, "['%s']", key);
    else if (node->edge == EDGE_INDEX &&
             (node->kind == OBJECT_MODULE || (py_is(holder->object, IS_TUPLE) && holder->references <= LARGEST_RECORD)))
        snprintf(path->label, sizeof path->label, "[%u]", node->index);
    else if (node->edge != EDGE_INNER || (is_collection(holder->object) && node->object != py_type(holder->object)))
        label_item(path, holder);
    else
        label_attribute(path, name_of_inner(holder, node));
}

/* An optimizer keeps each parameter's state under that parameter. */
static uint32_t path_of_key(struct paths *paths, struct search *search, const struct node *node, int depth);

static enum tensor_role role_of(const struct node *node, const struct node *holder, enum tensor_role inherited)
{
    if (node->edge == EDGE_GRADIENT)
        return TENSOR_GRADIENT;
    if (node->edge == EDGE_MEMBER && node->kind != OBJECT_MODULE)
        return node->role;
    if (node->kind == OBJECT_PARAMETER)
        return TENSOR_PARAMETER;
    if (holder->kind == OBJECT_OPTIMIZER)
        return TENSOR_OPTIMIZER_STATE;
    return holder->kind == OBJECT_MODULE ? TENSOR_OF_MODULE : inherited;
}

static uint32_t find_path(struct paths *paths, struct search *search, uint32_t index, int depth)
{
    struct node *node = &search->nodes.items[index];
    if (node->path || index == NO_NODE)
        return node->path;
    struct path path = {.role = TENSOR_OTHER, .owner = node->owner};
    uint32_t root = index;
    if (depth < DEEPEST && node->parent != NO_NODE) {
        uint32_t parent = find_path(paths, search, node->parent, depth + 1);
        if (!parent)
            return 0;
        path = paths->all.items[parent];
        path.parent = parent;
        *path.label = '\0';
    }
    if (depth == DEEPEST && node->parent != NO_NODE) { /* a chain, of which only the two ends are told */
        while (search->nodes.items[root].parent != NO_NODE)
            root = search->nodes.items[root].parent;
        path.owner = search->nodes.items[root].owner;
        snprintf(path.label, sizeof path.label, "%.40s...", py_text(search->nodes.items[root].key) ?: "*");
    } else {
        label(paths, &path, search, node);
    }
    path.role = role_of(node, &search->nodes.items[node->parent], path.role);
    if (path.role == TENSOR_OPTIMIZER_STATE)
        path.module = path_of_key(paths, search, node, depth) ?: path.module;
    uint64_t hash = mix(mix(mix(hash_bytes(path.label, strlen(path.label)), path.parent), (uintptr_t)path.owner),
                        (uint64_t)path.module << 8 | path.role);
    if ((node->path = map_get(&paths->by_hash, hash)))
        return node->path;
    if (node->edge == EDGE_MEMBER && node->kind != OBJECT_MODULE)
        path.module = paths->all.count;
    return LIST_APPEND(&paths->all, path) && map_put(&paths->by_hash, hash, paths->all.count - 1)
               ? node->path = paths->all.count - 1
               : 0;
}

static uint32_t path_of_key(struct paths *paths, struct search *search, const struct node *node, int depth)
{
    uint32_t key = node->edge == EDGE_KEY ? map_get(&search->node_of_object, (uintptr_t)node->key) : NO_NODE;
    return key && search->nodes.items[key].edge == EDGE_MEMBER && depth < DEEPEST
               ? find_path(paths, search, key, depth + 1)
               : 0;
}

uint32_t path_of(struct paths *paths, struct search *search, uint32_t node)
{
    return paths->all.count || LIST_APPEND(&paths->all, (struct path){.label = "none"})
               ? find_path(paths, search, node, 0)
               : 0;
}

/* A long one keeps its root and its end. */
void path_spell(const struct paths *paths, uint32_t index, char text[LONGEST_PATH])
{
    char *start = text + LONGEST_PATH - 1;
    bool is_cut = false;
    *start = '\0';
    for (; index; index = paths->all.items[index].parent) {
        const struct path *path = &paths->all.items[index];
        size_t length = strlen(path->label);
        if (path->parent && !is_cut && (size_t)(start - text) < length + sizeof path->label + strlen("...")) {
            memcpy(start -= strlen("..."), "...", strlen("..."));
            is_cut = true;
        }
        if (is_cut && !path->parent) /* a chain's root has its dots already */
            length = strcspn(path->label, ".");
        if (!is_cut || !path->parent)
            memcpy(start -= length, path->label, length);
    }
    memmove(text, start, strlen(start) + 1);
}

void paths_release(struct paths *paths)
{
    free(paths->all.items);
    map_clear(&paths->by_hash);
}
