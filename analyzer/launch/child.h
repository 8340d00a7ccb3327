/* Running another program, so that nobody can tell that graphwatch stands in between. */
#pragma once

#include "support/base.h"

/* As a shell would exit */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Returns only if the command cannot be run: it has then complained, and gives one of those statuses. */
int become(const string_list *command);
/* Passes signals on to the command until it ends, and gives its status as waitpid does. */
int supervise(const string_list *command);
/* Gives the status to exit with, or dies of the same signal. */
int end_likewise(int wait_status);
