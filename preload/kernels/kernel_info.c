#include "kernel_info.h"

#include "lookup/driver.h"
#include "lookup/driver_log.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 32 << 10 };

/* A handle dies with its module and may be reused, so the key covers the name as well. */
static struct map by_handle;
/* A module that is loaded twice gives two handles, but is the same kernel. */
static struct map by_description;

/* Asking past the last parameter is the only way to count them. Drivers before 12.4 cannot be asked at all. */
static bool read_parameters(struct kernel_info *info, cu_handle handle, bool is_function)
{
    for (size_t index = 0; index < MAX_PARAMETERS; index++) {
        size_t offset = 0, size = 0;
        int result = is_function ? DRIVER(cuFuncGetParamInfo, handle, index, &offset, &size)
                                 : DRIVER(cuKernelGetParamInfo, handle, index, &offset, &size);
        if (result)
            return result == CU_ERROR_INVALID_VALUE;
        if (!LIST_APPEND(&info->parameters, ((struct record_kernel_parameter){offset, size})))
            break;
    }
    return false;
}

/* Needs the lock, and takes the parameters over. */
static struct kernel_info *intern_kernel(struct kernel_info found, const char *name, bool parameters_known)
{
    uint32_t name_id = intern_jobs_string(name);
    size_t parameter_bytes = found.parameters.count * sizeof *found.parameters.items;
    uint64_t hash = mix(hash_bytes(found.parameters.items, parameter_bytes), name_id);
    struct kernel_info *known = (struct kernel_info *)map_get(&by_description, hash);
    struct kernel_info *info = known ? NULL : malloc(sizeof *info);
    if (!info || !map_put(&by_description, hash, (uintptr_t)info)) {
        if (!known)
            recorder_give_up(ENOMEM);
        free(found.parameters.items);
        free(info);
        return known;
    }
    *info = found;
    info->id = by_description.count;
    EMIT(kernel, .id = info->id, .name = name_id, .parameters_known = parameters_known);
    for (size_t i = 0; i < info->parameters.count; i++)
        emit_kernel_parameter(&info->parameters.items[i]);
    return info;
}

const struct kernel_info *kernel_info_of(cu_handle function, cu_handle kernel)
{
    const char *name = NULL;
    bool is_function = function && !DRIVER(cuFuncGetName, &name, function);
    cu_handle handle = function ? function : kernel; /* a kernel may also be passed in a function's place */
    if ((!is_function && DRIVER(cuKernelGetName, &name, handle)) || !name)
        name = "";
    uint64_t key = mix(hash_bytes(name, strlen(name)), (uintptr_t)handle);
    if (!recorder_enter())
        return NULL;
    struct kernel_info *info = (struct kernel_info *)map_get(&by_handle, key);
    recorder_leave();
    if (info)
        return info;

    struct kernel_info found = {0};
    if (strstr(name, "multi_tensor_apply_kernel"))
        found.list_form = strstr(name, "TensorListMetadata")             ? LIST_WITH_START
                          : strstr(name, "TensorListScalarListMetadata") ? LIST_WITH_SCALARS
                                                                         : NO_LIST;
    bool parameters_known = *name && read_parameters(&found, handle, is_function);
    driver_log_skip();
    if (!recorder_enter()) {
        free(found.parameters.items);
        return NULL;
    }
    if ((info = intern_kernel(found, name, parameters_known)))
        map_put(&by_handle, key, (uintptr_t)info);
    recorder_leave();
    return info;
}
