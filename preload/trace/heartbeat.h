/* Stamps the trace's header ten times a second while the process has peers. A rank that hangs writes no record, and
 * one that is killed no ending, so nothing else would tell how long it waited or when it died. */
#pragma once

#include <stdbool.h>

/* Starts or stops the thread. NCCL has threads of its own for just as long, so the program is no more threaded. */
void heartbeat_want(bool wanted);
bool heartbeat_is_wanted(void);
