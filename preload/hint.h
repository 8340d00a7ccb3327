/* Decides when to say, once, that recording is not dying down. All but hint_print need the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void hint_note_launch(uint64_t recording, uint64_t launches_of_recording);
void hint_note_destroy(void);
/* Returns true if it is time for hint_print. */
bool hint_after_recording(bool body_seen_before);
void hint_print(void);
