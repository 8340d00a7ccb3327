/* The driver's own log of errors, which it keeps from CUDA 12.9 on. Call these without the recorder's lock. */
#pragma once

/* Call it after a query of the shim's own has failed, so that those lines are not taken for the program's. */
void driver_log_skip(void);
/* The newest whole lines since then, which the caller frees. NULL if there is no log. */
char *driver_log_tail(void);
