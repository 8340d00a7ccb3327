/* The lines at which memory grows, for the rules that name a leak. */
#pragma once

#include "analysis/leaks.h"
#include "findings/wording.h"

/* Adds the advice too. */
void add_leak_sites(struct finding *finding, const struct leak *leak);
void say_leak_sites(struct wording *wording, const struct finding *finding);
enum advice_id advice_on_communicators(const struct process *process);
