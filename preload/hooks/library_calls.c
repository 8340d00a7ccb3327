/* A process may hold two major versions of a library, whose handles are not alike. So a wrapper forwards each caller to
 * the function that the loader would have bound it to. */
#include "library_calls.h"

#include "base/handle_cache.h"
#include "base/hot_path.h"
#include "device/open_captures.h"
#include "graphs/operands.h"
#include "lookup/library_abi.h"
#include "lookup/real_functions.h"

#include <link.h>
#include <string.h>

enum { MOST_CALL_SITES = 1024, ADDRESS_BITS = 56 };

enum call_id {
#define LIBRARY_CALL(library, name, ...) CALL_##name,
#include "library_calls.def"
};

static const struct library_facts {
    const char *stem, *get_attribute;
    int result_if_absent;
} CUBLAS = {"libcublas", NULL, CUBLAS_NOT_INITIALIZED},
  CUBLAS_LT = {"libcublas", "cublasLtMatmulDescGetAttribute", CUBLAS_NOT_INITIALIZED},
  CUDNN = {"libcudnn", NULL, CUDNN_NOT_INITIALIZED};

struct call_site {
    const void *key; /* stored last */
    void *target, *get_attribute;
};

static struct call_site sites[MOST_CALL_SITES];
static unsigned site_count;
static struct handle_cache site_numbers;
static THREAD_LOCAL const void *latest_key;

static inline const void *key_of(const void *caller, enum call_id id)
{
    return (const void *)((uintptr_t)caller | (uintptr_t)id << ADDRESS_BITS);
}

static bool lies_in_library(const void *function, const char *stem)
{
    const struct link_map *object = object_at(function);
    const char *slash = object ? strrchr(object->l_name, '/') : NULL;
    return slash && !strncmp(slash + 1, stem, strlen(stem));
}

/* The loader searches the global scope first, where another tool may stand. NVIDIA's symbols carry their library's name
 * as their version, so it passes over any library of NVIDIA's but the caller's own. */
static struct call_site resolve(const void *key, const struct library_facts *library, const char *name)
{
    const void *caller = (const void *)((uintptr_t)key & ((UINT64_C(1) << ADDRESS_BITS) - 1));
    void *global = find_next(name), *own = find_beside(caller, name);
    void *target =
        !global || (lies_in_library(global, library->stem) && lies_in_library(own, library->stem)) ? own : global;
    const char *get = target ? library->get_attribute : NULL;
    return (struct call_site){key, target, get ? find_beside(target, get) : NULL};
}

static RARE struct call_site find_site(const void *key, const struct library_facts *library, const char *name)
{
    unsigned count = __atomic_load_n(&site_count, __ATOMIC_RELAXED);
    for (unsigned i = 0; i < count && i < MOST_CALL_SITES; i++) {
        if (__atomic_load_n(&sites[i].key, __ATOMIC_ACQUIRE) == key) {
            handle_cache_put(&site_numbers, key, i);
            return sites[i];
        }
    }
    int kept_error = errno;
    struct call_site site = resolve(key, library, name);
    errno = kept_error;
    if (site.target && count < MOST_CALL_SITES &&
        (count = __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED)) < MOST_CALL_SITES) {
        sites[count].get_attribute = site.get_attribute;
        __atomic_store_n(&sites[count].target, site.target, __ATOMIC_RELAXED);
        __atomic_store_n(&sites[count].key, key, __ATOMIC_RELEASE);
    }
    return site;
}

static void add_attributes_of_product(struct operands *operands, struct call_site site, void *operation)
{
    static const struct {
        int attribute;
        enum access access;
        const char *name;
    } pointers[] = {{PRODUCT_BIAS, ACCESS_READ, "bias"},
                    {PRODUCT_A_SCALE, ACCESS_READ, "A's scale"},
                    {PRODUCT_B_SCALE, ACCESS_READ, "B's scale"},
                    {PRODUCT_D_SCALE, ACCESS_READ, "D's scale"},
                    {PRODUCT_D_MAXIMUM, ACCESS_WRITE, "D's maximum"}};
    int (*get)(void *, int, void *, size_t, size_t *) = site.get_attribute;
    uint32_t epilogue = 0;
    size_t written;
    if (!get || !operation || get(operation, PRODUCT_EPILOGUE, &epilogue, sizeof epilogue, &written))
        return;
    for (size_t i = !(epilogue & EPILOGUE_ADDS_BIAS); i < COUNT_OF(pointers); i++) {
        void *pointer = NULL;
        if (!get(operation, pointers[i].attribute, &pointer, sizeof pointer, &written))
            operands_add(operands, pointer, pointers[i].access, pointers[i].name);
    }
}

/* cuDNN refuses to give a pack's pointers back, so they are kept from when they are set. Callers make a pack for each
 * execution, just before it. */
static THREAD_LOCAL struct {
    const void *pack, *pointers[MOST_OPERANDS];
    size_t count;
} latest_pack;

static void note_attribute(const void *pack, int attribute, int type, int64_t count, const void *values)
{
    if (attribute != PACK_POINTERS || type != ATTRIBUTE_OF_POINTERS || count <= 0 || !values)
        return;
    latest_pack.pack = pack;
    latest_pack.count = count < MOST_OPERANDS ? count : MOST_OPERANDS;
    memcpy(latest_pack.pointers, values, latest_pack.count * sizeof *latest_pack.pointers);
}

/* Which of its tensors are results is known only to the plan. */
static void add_variant_pack(struct operands *operands, const void *pack)
{
    for (size_t i = 0; pack == latest_pack.pack && i < latest_pack.count; i++)
        operands_add(operands, latest_pack.pointers[i], ACCESS_UNKNOWN, "a tensor");
    latest_pack.count = 0;
}

/* A library's calls of itself, or of another, are part of the outermost one. */
#define LIBRARY_CALL(library, name, parameters, arguments, statements) \
    EXPORT int name parameters; \
    static RARE int unusual_##name parameters \
    { \
        struct call_site site = find_site(latest_key, &library, #name); \
        __typeof__(name) *target = site.target; \
        if (!target) \
            return library.result_if_absent; \
        if (!any_capture_is_open() || operands_of_call) \
            return target arguments; \
        struct operands operands = {.call = #name}; \
        statements operands_of_call = &operands; \
        int status = target arguments; \
        operands_of_call = NULL; \
        return status; \
    } \
    __attribute__((noinline)) int name parameters \
    { \
        const void *key = key_of(__builtin_return_address(0), CALL_##name); \
        uint32_t number; \
        __typeof__(name) *target = handle_cache_get(&site_numbers, key, &number) \
                                       ? __atomic_load_n(&sites[number].target, __ATOMIC_RELAXED) \
                                       : NULL; \
        if (LIKELY(target) && !any_capture_is_open()) \
            return target arguments; \
        latest_key = key; \
        return unusual_##name arguments; \
    }
#include "library_calls.def"

void *library_wrapper_named(const char *name)
{
    static const struct {
        const char *name;
        void *wrapper;
    } wrappers[] = {
#define LIBRARY_CALL(library, name, ...) {#name, (void *)name},
#include "library_calls.def"
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (!strcmp(wrappers[i].name, name))
            return wrappers[i].wrapper;
    return NULL;
}
