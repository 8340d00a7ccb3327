/* CI servers name a file by its path within the checkout, and the job may have run on a copy that lay elsewhere. */
#pragma once

#include "findings/finding.h"

/* The guiltiest of the finding's lines that is in the checkout: GITHUB_WORKSPACE, CI_PROJECT_DIR, or else the current
 * folder. Its file is relative to that, or NULL if there is no such line. */
struct place place_in_workspace(const struct finding *finding);
