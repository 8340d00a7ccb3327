/* Stands in front of the job's own action for a signal. The job reads back what it set, and its handler gets the signal
 * with the mask, the stack and the flags that it asked for. */
#pragma once

#include "base/shim.h"

#include <signal.h>

struct signal_watch {
    int signal;
    bool needs_jobs_handler; /* a signal that would end the job, or be ignored, is left alone */
    /* Runs in the handler. True: the signal was ours, and the job is not to hear of it. */
    bool (*takes)(const siginfo_t *info);
};

void job_signals_watch(const struct signal_watch *watch);
bool job_signals_are_watched(void);
/* In the child of a fork. */
void job_signals_leave(void);

/* Between these two, the job's own action is the one in force, for it to read or change. */
struct stepping_aside {
    struct front *front;
    uint64_t mask;
};
struct stepping_aside job_signals_step_aside(int signal);
void job_signals_step_back(struct stepping_aside aside);

/* With its sender and its cause as they were. */
void send_signal_again(const siginfo_t *info, bool to_this_thread);
bool is_fault(const siginfo_t *info);
