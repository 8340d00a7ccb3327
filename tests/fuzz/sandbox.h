/* Runs the analyzer's main() many times in one process, as if each time were the first. */
#pragma once

/* The analyzer will see no file outside these two folders. */
void sandbox_open(const char *scratch, const char *project);
/* Returns the exit status. The arguments end with NULL. */
int sandbox_run(int count, char **arguments);
