/* What the text of Python's source suggests. It is read where the trace is judged, and may be missing. */
#pragma once

#include "places.h"

/* NULL if the file is not at hand, or has changed since the run. */
const char *line_as_run(const struct process *process, struct place place);
/* Whether the line reads the value of `expression`, such as self.scale or settings['rate'], and not just a part of it.
 */
bool line_reads(const char *line, const char *expression, bool counts_as_index);
/* Whether the function around the line has a variable of its own by that name, up to there. */
bool is_shadowed(const struct process *process, struct place place, const char *name);
/* Whether the statement that begins there gives the variable a new value, and makes no use of its old one. */
bool statement_overwrites(const struct process *process, struct place place, const char *variable);
bool text_overwrites(const char *statement, const char *variable);
/* Whether the line gives the end of `path` its value only if it has none yet. */
bool is_made_on_first_use(const struct process *process, struct place place, const char *path);
