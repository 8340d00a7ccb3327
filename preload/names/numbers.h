/* Python numbers that change from one walk to the next. Their values stay in the process. */
#pragma once

#include "paths.h"

/* Needs the recorder's lock. Remembers the objects whose methods are issuing work to a capture on this thread. */
void numbers_note_receivers(uint64_t capture);

/* Needs the GIL and the lock. */
void numbers_write_changes(struct search *search, struct paths *paths);
