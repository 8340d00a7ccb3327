/* Decides when to say, once, that graph pools keep growing. All but pool_hint_print need the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Memory that the driver gave to a capturing thread or, if negative, took back. */
void pool_hint_note_bytes(int64_t change);
/* Returns true if it is time for pool_hint_print. `device_size` is that of the smallest device, or 0. */
bool pool_hint_after_capture(uint64_t device_size);
void pool_hint_print(void);
