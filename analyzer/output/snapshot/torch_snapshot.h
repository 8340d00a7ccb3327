#pragma once

#include "model/memory/inventory.h"

#include <stdio.h>

/* Writes what torch.cuda.memory._dump_snapshot() would have written at the inventory's moment. */
void write_torch_snapshot(FILE *file, const struct inventory *inventory);
