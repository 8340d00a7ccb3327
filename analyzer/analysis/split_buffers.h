/* Whether NCCL mishandles a captured buffer that lies across several mappings. */
#pragma once

#include "model/job/process.h"

enum hazard { HAZARD_NONE, HAZARD_SLIGHT, HAZARD_KNOWN };

enum hazard split_buffer_hazard(const struct process *process);
/* One that a replay was using when the device faulted, and that this NCCL may have registered wrongly; or NULL. */
const struct split_buffer *split_buffer_at_fault(const struct process *process);
