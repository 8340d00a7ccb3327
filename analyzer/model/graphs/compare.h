#pragma once

#include "model/memory/blocks.h"
#include "recording.h"

/* Finds the most similar earlier recording of its group, which it has just joined, and notes how they differ. */
void compare_with_earlier(struct recording *recording, struct blocks *blocks);
/* "<<<4x2, 128>>>" for a kernel, or "512 B" */
const char *launch_shape(const struct record_node *node);
/* One line on that difference. */
const char *describe_difference(const struct recording *recording);
