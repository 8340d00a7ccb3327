/* All ranks on one timeline, for Perfetto. docs/perfetto.md lists the tracks. */
#pragma once

#include "gate/gate.h"

#include <stdio.h>

void write_perfetto(FILE *file, const process_list *processes, const struct outcome *outcome);
