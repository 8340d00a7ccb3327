/* cuGetProcAddress, and the exports that differ from another only in which stream is the default. */
#include "../data/data.h"
#include "stream.h"

enum { FIRST_PER_THREAD_VERSION = 7000 };

static CUstream own(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static const CUlaunchConfig *own_config(const CUlaunchConfig *config, CUlaunchConfig *copy)
{
    if (!config)
        return NULL;
    *copy = *config;
    copy->hStream = own(config->hStream);
    return copy;
}

static CUresult then_wait(CUresult result, CUstream stream)
{
    return result ? result : stream_finish(stream);
}

#define ON_STREAM(function, parameters, default_stream, body) \
    CUresult function parameters \
    { \
        CUstream stream = default_stream; \
        return body; \
    }
#define PLAIN(...)
#define STREAMED(name, suffix, since, parameters, arguments) \
    CUresult name##suffix##_ptsz parameters \
    { \
        return name##suffix arguments; \
    }
#define IMPLICIT(name, suffix, since, parameters, body) \
    ON_STREAM(name##suffix, parameters, CU_STREAM_LEGACY, body) \
    ON_STREAM(name##suffix##_ptds, parameters, CU_STREAM_PER_THREAD, body)
#include "entry_points.def"

typedef struct {
    const char *name;
    int since;
    void *legacy, *per_thread;
} EntryPoint;

static const EntryPoint entry_points[] = {
#define PLAIN(name, suffix, since) {#name, since, name##suffix, NULL},
#define STREAMED(name, suffix, since, ...) {#name, since, name##suffix, name##suffix##_ptsz},
#define IMPLICIT(name, suffix, since, ...) {#name, since, name##suffix, name##suffix##_ptds},
#include "entry_points.def"
};

static CUdriverProcAddressQueryResult find(void **function, const char *name, int version, bool per_thread)
{
    const EntryPoint *newest = NULL;
    bool known = false, has_per_thread_form = false;
    for (const EntryPoint *entry = entry_points; entry < entry_points + COUNT(entry_points); entry++) {
        if (strcmp(entry->name, name) != 0)
            continue;
        known = true;
        has_per_thread_form |= entry->per_thread != NULL;
        if (entry->since <= version && (!newest || entry->since > newest->since))
            newest = entry;
    }
    if (!known) {
        /* Clients ask for more than they call, so a function that is not modelled is found, and aborts later. */
        *function = strchr(name, '_') ? NULL : find_export(name);
        return *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    per_thread &= has_per_thread_form;
    if (!newest || (per_thread && version < FIRST_PER_THREAD_VERSION)) {
        *function = NULL;
        return CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    *function = per_thread ? newest->per_thread : newest->legacy;
    return CU_GET_PROC_ADDRESS_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    EXPECT(name && function, INVALID_VALUE);
    EXPECT(version <= CUDA_VERSION && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, INVALID_VALUE);
    CUdriverProcAddressQueryResult found =
        find(function, name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (status)
        *status = found;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* The private interfaces behind this are why NVIDIA's own runtime cannot run on the stand-in. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    static const PrivateTable own = {stream_await, data_receive};
    if (!id || memcmp(id->bytes, PRIVATE_TABLE_ID, sizeof id->bytes) != 0)
        return CUDA_ERROR_NOT_SUPPORTED;
    *table = &own;
    return CUDA_SUCCESS;
}
