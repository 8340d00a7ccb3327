/* What split-collective-buffer and device-fault share. */
#pragma once

#include "findings/finding.h"

/* If an unfinished replay used a buffer that this NCCL may have registered wrongly, tells of it as the first lead. */
bool tell_split_buffer_lead(struct finding *finding, const struct process *process);
