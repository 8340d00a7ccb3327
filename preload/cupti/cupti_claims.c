#include "cupti_claims.h"

#include "base/shim.h"
#include "cupti_library.h"
#include "gpu_time.h"
#include "lookup/real_functions.h"

#include <errno.h>
#include <string.h>

/* A process may hold several versions of CUPTI, so the caller's own is looked for each time. */
static void *claim(const char *name, const void *caller)
{
    int kept_error = errno;
    gpu_time_give_way();
    void *function = find_next(name) ?: find_beside(caller, name);
    void *handle = function ? NULL : cupti_open_loaded();
    function = handle ? find_in(handle, name) : function;
    errno = kept_error;
    return function;
}

#define CLAIMS(CLAIM) \
    CLAIM(cuptiSubscribe, (void *out, void *handler, void *data), (out, handler, data)) \
    CLAIM(cuptiSubscribe_v2, (void *out, void *handler, void *data, void *options), (out, handler, data, options)) \
    CLAIM(cuptiActivityRegisterCallbacks, (void *source, void *sink), (source, sink))

#define DEFINE(name, parameters, arguments) \
    EXPORT int name parameters \
    { \
        __typeof__(name) *target = claim(#name, __builtin_return_address(0)); \
        return target ? target arguments : CUPTI_NOT_INITIALIZED; \
    }
CLAIMS(DEFINE)

void *cupti_claim_named(const char *wanted)
{
#define MATCH(name, ...) !strcmp(wanted, #name) ? (void *)(name):
    return CLAIMS(MATCH) NULL;
}
