/* What the rules on hangs share: a call of some ranks, those who wait, and those who are absent. */
#pragma once

#include "analysis/hangs.h"
#include "findings/rule.h"

JSON_FIGURE(COMMUNICATOR_NUMBER, "communicator", ID);
JSON_FIGURE(POSITION_NUMBER, "position", COUNT);
JSON_FIGURE(WAITED, "waited_microseconds", MICROSECONDS);
JSON_FIGURE(GUILTY_RANK, "guilty_rank", ID);
SUBJECT(COMMUNICATOR, "communicator", "");
SUBJECT(POSITION, "position", "");
SUBJECT(WAITERS, "waiters", "");
TEXT_FIGURE(RANKS, "ranks", COUNT);

/* "collective 28", "send 3 to rank 1" */
const char *name_position(const struct channel *channel, const struct member *member, uint64_t index);
/* Likewise, or "the creation of a communicator" */
const char *name_awaited(const struct missing_call *missing);

/* Adds nothing if the call is one that the size cap dropped. */
void add_call(struct finding *finding, struct subject_type type, const struct channel *channel,
              const member_list *members, uint64_t index);
void say_call(struct wording *wording, const char *label, const struct subject *call);

/* The step in which two members parted before the call with that index, and the call that only one of them made. */
void add_parting(struct finding *finding, const struct channel *channel, const struct member *first,
                 const struct member *second, uint64_t index);
bool knows_call_of_parting(const struct finding *finding);
void say_parting(struct wording *wording, const struct finding *finding);

/* Reports the waiters and the absent, with what each did last. */
struct finding *report_missing_call(const struct search *search, const struct missing_call *missing, const char *cause);
/* Whether the interpreter said where it went after its last work. */
bool is_seen_outside_cuda(const struct process *process);
void add_absent(struct finding *finding, const struct process *process);
void say_waiters(struct wording *wording, const struct finding *finding);
void say_absent(struct wording *wording, const struct finding *finding);
