/* Reads PyTorch's tensors where they lie. Its Python attributes would run a subclass's or a mode's code. All of this
 * needs the GIL. */
#pragma once

#include "python/python_api.h"

/* Machinery is the compiler's and the like: very many objects, and none of the program's tensors. */
enum object_kind { OBJECT_PLAIN, OBJECT_TENSOR, OBJECT_PARAMETER, OBJECT_MODULE, OBJECT_OPTIMIZER, OBJECT_MACHINERY };
enum { MOST_DIMENSIONS = 8 };

struct tensor_facts {
    uint64_t address; /* of its storage; 0 unless that is on a GPU, graphs copy from it, or it has a grad_fn */
    uint64_t offset;  /* in that, in elements */
    struct {
        uint64_t bytes; /* 0 unless graphs copy from it */
        uint32_t version;
        bool may_be_shared;
    } host;
    uint64_t graph_depth;
    unsigned type, dimensions;
    int64_t sizes[MOST_DIMENSIONS];
};

/* Before each walk. False if there is no PyTorch, or none that the shim can read. */
bool torch_objects_prepare(void);
enum object_kind kind_of_object(py_object *object);
struct tensor_facts facts_of_tensor(py_object *tensor);
/* Also gives the gradient's Python object, if it has one. */
struct tensor_facts facts_of_gradient(py_object *tensor, py_object **object);
