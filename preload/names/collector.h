/* Marks the tensors that Python's garbage collector frees, which reference counts alone would have kept. */
#pragma once

/* Needs the GIL. It does nothing once it has succeeded. */
void collector_listen(void);
/* Before a tensor event or a failure is recorded, and without the recorder's lock. */
void collector_note_work(void);
