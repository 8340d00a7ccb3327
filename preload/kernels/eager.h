/* Kernels launched outside graphs are too many to record, so they are counted, and a few have their stack taken. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

void eager_count(cu_handle function, cu_handle stream);
/* The same, but it leaves errno alone, and gives up rather than call anything. */
bool eager_count_if_usual(cu_handle function, cu_handle stream);
uint64_t eager_launches(void);
/* Writes what all threads have counted since the last time. Needs the recorder's lock. */
void eager_flush(void);
/* Only brings the count up to an earlier value of eager_launches. Needs the lock too. */
void eager_write_count(uint64_t launches);
