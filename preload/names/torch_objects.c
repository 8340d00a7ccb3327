#include "torch_objects.h"

#include "base/shim.h"
#include "lookup/cuda_abi.h"
#include "lookup/real_functions.h"
#include "staging.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* In words. A TensorImpl's sizes follow the pointer back to its Python object, whose place is looked for. */
enum { STORAGE = 2, VERSION_COUNTER = 5, FIRST_GUESS = 5, LAST_GUESS = 9, IMPL_WORDS = LAST_GUESS + 16 };
enum { DIMENSIONS = 1, SIZES = 2, OFFSET = 12, ELEMENTS = 13, TYPE = 14, INLINE_DIMENSIONS = 5 };
enum { DATA = 2, DEVICE = 5, BYTES, FLAGS, STORAGE_WORDS };
/* In bytes */
enum { VERSION_IN_COUNTER = 16, RESIZABLE_IN_FLAGS = 1 };
enum { TYPES_REMEMBERED = 512 };

static struct {
    py_object *tensor, *parameter, *module, *optimizer;
    const uintptr_t *(*gradient_of)(const void *impl);
    const uintptr_t *(*node_of)(const void *tensor);
    size_t back_pointer; /* 0 until it has been found */
    bool is_unreadable;
} torch;

/* For one walk, since a type may be freed after it. */
static struct {
    py_object *type;
    enum object_kind kind;
} kinds[TYPES_REMEMBERED];

/* For what another thread may be freeing, or what may be no pointer at all. */
static bool read_safely(void *to, uintptr_t from, size_t size)
{
    return process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){(void *)from, size}, 1, 0) ==
           (ssize_t)size;
}

static bool read_plainly(void *to, uintptr_t from, size_t size)
{
    return from && memcpy(to, (const void *)from, size);
}

static py_object *class_named(const char *symbol)
{
    py_object *const *place = find_real(LIBRARY_TORCH_PYTHON, symbol, NULL);
    return place ? *place : NULL;
}

static py_object *if_type(py_object *object)
{
    return object && py_is(object, IS_TYPE) ? object : NULL;
}

bool torch_objects_prepare(void)
{
    if (!torch.parameter && library_is_loaded(LIBRARY_TORCH_PYTHON)) {
        torch.tensor = class_named("THPVariableClass");
        torch.parameter = class_named("ParameterClass");
        torch.gradient_of = find_real(LIBRARY_TORCH_PYTHON, "_ZNK3c1010TensorImpl4gradEv", NULL);
        torch.node_of = find_real(LIBRARY_TORCH_PYTHON, "_ZN5torch8autograd4impl14grad_fn_unsafeERKN2at6TensorE", NULL);
    }
    torch.module = if_type(py_global("torch.nn.modules.module", "Module"));
    torch.optimizer = if_type(py_global("torch.optim.optimizer", "Optimizer"));
    memset(kinds, 0, sizeof kinds);
    return torch.tensor && !torch.is_unreadable;
}

static bool descends(py_object *type, py_object *base)
{
    return base && py.PyType_IsSubtype(type, base);
}

static bool is_machinery(py_object *type)
{
    static const char *const packages[] = {"torch._dynamo",
                                           "torch._inductor",
                                           "torch._functorch",
                                           "torch._guards",
                                           "torch._ops",
                                           "torch._library",
                                           "torch._subclasses",
                                           "torch._higher_order_ops",
                                           "torch.fx",
                                           "torch.utils._config_module",
                                           "sympy",
                                           "triton",
                                           "typing",
                                           "argparse",
                                           "importlib",
                                           "_frozen_importlib",
                                           "enum"};
    const char *module = py_text(py_module_of_type(type));
    /* A logger's handlers may keep what was logged, but its manager leads to every other logger. */
    if (module && !strcmp(module, "logging") && !strcmp(AT(char *, type, TYPE_NAME), "Manager"))
        return true;
    for (size_t i = 0; module && i < COUNT_OF(packages); i++)
        if (!strncmp(module, packages[i], strlen(packages[i])) && strchr(".", module[strlen(packages[i])]))
            return true;
    return false;
}

enum object_kind kind_of_object(py_object *object)
{
    py_object *type = py_type(object);
    if (!py_is(object, IS_HEAP_TYPE))
        return OBJECT_PLAIN;
    __typeof__(&*kinds) known = &kinds[mix(0, (uintptr_t)type) % TYPES_REMEMBERED];
    if (known->type != type)
        known->kind = descends(type, torch.tensor)
                          ? (descends(type, torch.parameter) ? OBJECT_PARAMETER : OBJECT_TENSOR)
                      : descends(type, torch.module)    ? OBJECT_MODULE
                      : descends(type, torch.optimizer) ? OBJECT_OPTIMIZER
                      : is_machinery(type)              ? OBJECT_MACHINERY
                                                        : OBJECT_PLAIN;
    known->type = type;
    return known->kind;
}

/* Up to PyTorch 2.9 a flag comes first, which says whether the tensor is borrowed. */
static const uintptr_t *handle_in(py_object *tensor)
{
    const uintptr_t *words = (const uintptr_t *)tensor + 2;
    return *words <= 1 ? words + 1 : words;
}

static py_object *object_of(const uintptr_t *words, size_t back_pointer)
{
    return (py_object *)(words[back_pointer] & ~(uintptr_t)1);
}

static bool layout_is_known(py_object *tensor)
{
    uintptr_t words[LAST_GUESS + 1];
    if (torch.back_pointer || torch.is_unreadable || !*handle_in(tensor))
        return torch.back_pointer && *handle_in(tensor);
    bool is_read = read_safely(words, *handle_in(tensor), sizeof words);
    for (size_t guess = FIRST_GUESS; is_read && guess <= LAST_GUESS; guess++)
        torch.back_pointer = object_of(words, guess) == tensor ? guess : torch.back_pointer;
    torch.is_unreadable = !torch.back_pointer;
    return torch.back_pointer;
}

/* A shape that does not give the number of elements was misread, or is being changed. */
static void read_shape(struct tensor_facts *facts, const uintptr_t *after)
{
    size_t dimensions = after[DIMENSIONS], elements = 1;
    facts->dimensions = UINT32_MAX;
    if (dimensions <= INLINE_DIMENSIONS)
        memcpy(facts->sizes, after + SIZES, dimensions * sizeof *facts->sizes);
    else if (dimensions > MOST_DIMENSIONS ||
             !read_safely(facts->sizes, after[SIZES], dimensions * sizeof *facts->sizes))
        return;
    for (size_t i = 0; i < dimensions; i++)
        elements *= facts->sizes[i];
    if (elements == after[ELEMENTS])
        facts->dimensions = dimensions;
    facts->type = (uint16_t)after[TYPE];
}

/* A tensor that was made in inference mode has no counter. NumPy writes past it, and PyTorch forbids the resizing of a
 * storage that it has given to NumPy, among others. */
static void read_host_facts(struct tensor_facts *facts, const uintptr_t *words, const uintptr_t *storage)
{
    bool counts =
        read_safely(&facts->host.version, words[VERSION_COUNTER] + VERSION_IN_COUNTER, sizeof facts->host.version);
    facts->host.bytes = storage[BYTES];
    facts->host.may_be_shared = !counts || !((const uint8_t *)&storage[FLAGS])[RESIZABLE_IN_FLAGS];
}

/* A copy on the host that was not detached keeps a whole graph's tensors on the device. */
static struct tensor_facts facts_in(const uintptr_t *words, uint64_t graph_depth,
                                    bool (*read)(void *, uintptr_t, size_t))
{
    struct tensor_facts facts = {0};
    uintptr_t storage[STORAGE_WORDS];
    if (!read(storage, words[STORAGE], sizeof storage))
        return facts;
    if ((int8_t)storage[DEVICE] != TORCH_DEVICE_CUDA) {
        if (staging_lies_within(storage[DATA], storage[DATA] ? storage[BYTES] : 0))
            read_host_facts(&facts, words, storage);
        else if (!graph_depth)
            return facts;
    }
    facts.graph_depth = storage[DATA] ? graph_depth : 0;
    facts.address = storage[DATA];
    facts.offset = words[torch.back_pointer + OFFSET];
    read_shape(&facts, words + torch.back_pointer);
    return facts;
}

/* A node knows the longest path from it to a leaf. That follows its base class, which in older releases is a weak
 * pointer to itself. */
static uint64_t depth_of(const uintptr_t *node)
{
    return node ? (node[1] == (uintptr_t)node ? node[4] : node[3]) + 1 : 0;
}

struct tensor_facts facts_of_tensor(py_object *tensor)
{
    if (!layout_is_known(tensor))
        return (struct tensor_facts){0};
    uint64_t graph_depth = torch.node_of ? depth_of(torch.node_of(handle_in(tensor))) : 0;
    return facts_in((const uintptr_t *)*handle_in(tensor), graph_depth, read_plainly);
}

/* A backward pass in another thread replaces gradients without the GIL. */
struct tensor_facts facts_of_gradient(py_object *tensor, py_object **object)
{
    uintptr_t words[IMPL_WORDS];
    *object = NULL;
    if (!torch.gradient_of || !layout_is_known(tensor))
        return (struct tensor_facts){0};
    const uintptr_t *handle = torch.gradient_of((const void *)*handle_in(tensor));
    uintptr_t impl = __atomic_load_n(handle, __ATOMIC_RELAXED);
    if (!read_safely(words, impl, (torch.back_pointer + TYPE + 1) * sizeof *words) ||
        __atomic_load_n(handle, __ATOMIC_RELAXED) != impl)
        return (struct tensor_facts){0};
    *object = object_of(words, torch.back_pointer);
    return words[STORAGE] ? facts_in(words, 0, read_safely) : (struct tensor_facts){0};
}
