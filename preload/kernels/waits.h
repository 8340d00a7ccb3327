/* How long the host waits for the device. */
#pragma once

#include <stdint.h>

/* `began` is a time of the quick clock. */
void on_host_wait(uint64_t began);
