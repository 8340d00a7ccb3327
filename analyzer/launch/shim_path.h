/* Where the shim is. */
#pragma once

/* A path that LD_PRELOAD can hold. Returns NULL, with the reason in `problem`, if there is none. */
const char *find_shim(const char **problem);
/* The same, but fails if there is none. */
const char *shim_path(void);
/* Puts the shim in front of LD_PRELOAD, for the programs that this process starts. */
void preload_shim(const char *shim);
