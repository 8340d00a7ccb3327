/* The cause of a failed request, its line and its cure. */
#pragma once

#include "analysis/shortage.h"
#include "findings/wording.h"

/* Returns whether one part is to blame, and its line is named. */
bool add_shortage(struct finding *finding, const struct shortage *shortage);
/* What was free or needless, by reason. */
void say_spare_parts(struct wording *wording, const struct finding *finding);
void say_cause_of_shortage(struct wording *wording, const struct finding *finding);
void say_gain(struct wording *wording, const struct finding *finding);
