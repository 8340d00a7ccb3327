/* What the environment asks of the shim. A bad setting is explained on stderr. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The rank that the launcher gave this process, and how many it started; -1 if it did not say. */
long launcher_rank(void);
long launcher_world_size(void);

/* The most that the trace may take. */
bool settings_want_names(void);
uint64_t settings_most_bytes(void);
bool settings_want_this_rank(void);
void settings_output_folder(char folder[PATH_MAX]);
/* Creates the output folder, and gives the absolute path of this process's trace, less its suffix. */
bool settings_prepare_output(char stem[PATH_MAX]);
