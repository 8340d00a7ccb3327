/* Decides when to say, once, that recording is not dying down. All but the last two need the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void hint_note_launch(uint64_t recording, uint64_t launches_of_recording, uint32_t thread);
void hint_note_destroy(void);
void hint_note_update(void);
/* Goes up whenever the program does something that a start-up would not. */
uint64_t hint_signs_of_work(void);
/* Returns true if it is time for hint_print. */
bool hint_after_recording(bool body_seen_before);
void hint_print(void);
/* Prints any hint, with the command of graphwatch that explains it. */
void hint_say(const char *symptom, const char *command);
