/* The pinned memory that graphs copy from. Walks look for its tensors, though those are not on a GPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Needs the recorder's lock. Only the latest few dozen are kept. */
void staging_add(uint64_t address);
bool staging_lies_within(uint64_t address, uint64_t size);
