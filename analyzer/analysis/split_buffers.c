#include "split_buffers.h"

#include <stdio.h>

/* NCCL registers such a buffer as if it were one allocation through 2.27, leaves it unregistered from 2.28.3, and from
 * 2.29 has new code to register its pieces. */
enum { FIRST_GUARDED = 22803, FIRST_TO_REGISTER_PIECES = 22900 };

enum hazard split_buffer_hazard(const struct process *process)
{
    unsigned major, minor, patch;
    if (!process->address_checks.nccl_registers_buffers)
        return HAZARD_NONE;
    /* NOLINTNEXTLINE(cert-err34-c) */
    if (sscanf(process_property(process, "nccl") ?: "", "%3u.%2u.%2u", &major, &minor, &patch) != 3)
        return HAZARD_SLIGHT;
    unsigned version = major * 10000 + minor * 100 + patch;
    return version < FIRST_GUARDED ? HAZARD_KNOWN : version < FIRST_TO_REGISTER_PIECES ? HAZARD_NONE : HAZARD_SLIGHT;
}

static bool was_running(const struct split_buffer *split, const struct fault *fault)
{
    FOR_EACH(recording, &fault->unfinished) {
        FOR_EACH(id, &split->recordings) {
            if (*id == (*recording)->id)
                return true;
        }
    }
    return false;
}

const struct split_buffer *split_buffer_at_fault(const struct process *process)
{
    FOR_EACH(split, &process->nccl.split_buffers) {
        if (split_buffer_hazard(process) != HAZARD_NONE && was_running(split, &process->failures.fault))
            return split;
    }
    return NULL;
}
