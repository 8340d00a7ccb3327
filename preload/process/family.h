/* A job's own processes: servers and launchers fork or spawn workers, rename them, and may never touch a GPU. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { MOST_ANCESTORS = 8 };

/* When the process began, in microseconds since 1970. */
long family_start_time(void);
/* When another began, in ticks since the machine did. It tells processes with the same id apart. */
long family_start_tick(pid_t process);
/* The parent, its parent and so on, for as long as they run this process's executable. Returns how many. */
int family_ancestors(pid_t ancestors[MOST_ANCESTORS]);
/* The arguments that started the job, each ending in a NUL. Returns their length. */
size_t family_command(char arguments[PATH_MAX]);
/* Call it before the signal is sent. It is safe in a signal handler. */
void family_note_signal(pid_t process, int signal);
/* Each process that this one has told to end, once; and then 0. */
pid_t family_take_signalled(void);
/* Whether the traces of descendants would give the wrong idea of a process that exits so: they show no failure though
 * it has failed, or it has ended some of them on purpose. */
bool family_would_mislead(int exit_status);
