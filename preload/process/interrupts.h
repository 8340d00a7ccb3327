/* Ctrl-C stops each rank at another call, which must not be taken for a hang. */
#pragma once

void interrupts_watch(void);
/* Needs the recorder's lock. */
void interrupts_write(void);
