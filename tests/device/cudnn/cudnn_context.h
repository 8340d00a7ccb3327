/* The stand-in libcudnn: each operation is one kernel, which takes its operands in one opaque struct. */
#pragma once
#include "client.h"

#include <cudnn.h>

enum { MOST_OPERANDS = 24 };

cudnnStatus_t launch_operation(cudnnHandle_t handle, const char *kernel_name, const void *const operands[],
                               size_t count);
